"""The names of files and folders that hold credentials, which are neither indexed nor given to a tool."""

import re

SECRET_FOLDERS = frozenset(".ssh .gnupg .aws .azure .kube .password-store keychains".split())
_SECRET_FILE = re.compile(
    r"""\.env(?:rc|[._-].*)? | .*\.env | id_(?:rsa|dsa|ecdsa|ed25519)(?!.*\.pub$).* | [._]netrc
    | \.(?:npmrc|pypirc|pgpass|htpasswd|my\.cnf|git-credentials) | \..*_history | \.?(?:credentials|secrets?)
    | \.?(?:[\w-]*[_.-])?(?:credentials?|secrets?)(?:[_.-][\w.-]*)?
      \.(?:json|ya?ml|toml|ini|cfg|conf|txt|xml|csv|properties)
    | service[-_]?account.*\.json | kubeconfig
    | .+\.(?:pem|key|p12|pfx|jks|keystore|kdbx|ppk|gpg|asc|ovpn|tfvars|tfstate(?:\.backup)?)""",
    re.VERBOSE | re.IGNORECASE,
)


def is_secret_name(name: str) -> bool:
    """For a file's own name, without its folder."""
    return bool(_SECRET_FILE.fullmatch(name))
