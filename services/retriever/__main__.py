from hearth.bus.messages.retriever import (
    DrawMap,
    ListEdges,
    ListIndexed,
    MeasureEntropy,
    QueryGraph,
    ReadIndexed,
    Search,
)
from hearth.bus.worker import Worker
from hearth.services.retriever.service import Retriever

worker = Worker("retriever")
retriever = Retriever(worker.home)
worker.handle(Search, retriever.search)
worker.handle(QueryGraph, retriever.query_graph)
worker.handle_stream(ListEdges, retriever.list_edges)
worker.handle(DrawMap, retriever.draw_map)
worker.handle(ReadIndexed, retriever.read_indexed)
worker.handle(ListIndexed, retriever.list_indexed)
worker.handle(MeasureEntropy, retriever.measure_entropy)
worker.run()
