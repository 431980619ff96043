"""A stand-in for the data plane of one Pinecone index, which is a paid service. The real SDK talks to it."""

import contextlib
import threading

import numpy as np

from tests.support.scripted_api import Api, Handler

_NOT_FOUND, _INVALID = 5, 3  # gRPC's codes, which its errors carry


class _Index(Handler):
    def serve(self, body):
        index = self.server
        if (key := self.headers["Api-Key"]) != index.key:
            return self.send_json(401, {"message": f"Invalid API Key {key}"})
        name = body.get("namespace", "")
        held = index.namespaces.get(name, {})
        given = [one["values"] for one in body.get("vectors", ())] + ([body["vector"]] if "vector" in body else [])
        if wrong := next((len(values) for values in given if len(values) != index.dimension), 0):
            problem = f"Vector dimension {wrong} does not match the dimension of the index {index.dimension}"
            return self.send_json(400, {"code": _INVALID, "message": problem})
        match self.path:
            case "/describe_index_stats":
                counts = {name: {"vectorCount": len(held)} for name, held in index.namespaces.items()}
                return self.send_json(200, {"namespaces": counts, "dimension": index.dimension})
            case "/vectors/upsert":
                index.namespaces[name] = held | {one["id"]: np.array(one["values"]) for one in body["vectors"]}
                return self.send_json(200, {"upsertedCount": len(given)})
            case "/query":
                scored = sorted(((float(values @ body["vector"]), key) for key, values in held.items()), reverse=True)
                matches = [{"id": key, "score": score} for score, key in scored[: body["topK"]]]
                return self.send_json(200, {"matches": matches, "namespace": name})
            case "/vectors/delete" if name not in index.namespaces:
                return self.send_json(404, {"code": _NOT_FOUND, "message": "Namespace not found"})
            case "/vectors/delete":
                index.namespaces[name] = {key: held[key] for key in held.keys() - set(body.get("ids", ()))}
                if body.get("deleteAll"):
                    del index.namespaces[name]
                return self.send_json(200, {})
        return self.send_json(404, {"message": "Not Found"})


@contextlib.contextmanager
def running_pinecone(dimension=384):
    with Api(_Index) as api:
        api.dimension, api.namespaces = dimension, {}
        threading.Thread(target=api.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()
        yield api
        api.shutdown()
