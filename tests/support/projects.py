"""Small projects to ask about and to work on."""

import contextlib

from tests.support.hearth_home import wait_for

HEARTBEAT = "while true; do touch beat; sleep 0.02; done"
SHOP = {
    "README.md": "# Shop\n\nA tiny web shop.\n\n## Deployment\n\nCopy the folder to the server and restart nginx.\n",
    "shop/__init__.py": "",
    "shop/basket.py": '''\
"""What a customer is about to buy."""

from shop.tax import add_vat


class Basket:
    """Holds the items that a customer has picked."""

    def __init__(self):
        self.items = []

    def total_price(self):
        """The sum of the prices, with tax."""
        return add_vat(sum(item.price for item in self.items))
''',
    "shop/tax.py": '''\
VAT_RATE = 0.19


def add_vat(amount):
    """Add value-added tax to an amount."""
    return amount * (1 + VAT_RATE)
''',
    "shop/accounts.py": '''\
import hashlib


class PasswordHasher:
    """Turns a password into a salted digest."""

    def digest(self, password, salt):
        return hashlib.scrypt(password, salt=salt, n=16384, r=8, p=1)


def authenticate(user, password):
    """Check a user's credentials when they sign in."""
    return PasswordHasher().digest(password, user.salt) == user.digest
''',
    "tests/test_accounts.py": """\
from shop.accounts import PasswordHasher


def test_digest_depends_on_salt():
    assert PasswordHasher().digest(b"a", b"x") != PasswordHasher().digest(b"a", b"y")
""",
}
BUGGY = {
    "geometry.py": "def perimeter(w, h):\n    return w + h\n",
    "test_geometry.py": "from geometry import perimeter\n\n\ndef test_it():\n    assert perimeter(20, 3) == 46\n",
}
SOUND = BUGGY | {"geometry.py": "def perimeter(w, h):\n    return 2 * (w + h)\n"}
FILLER = "".join(f"def helper_{n}(x):\n    return x + {n}\n\n\n" for n in range(150))


def is_beating(folder):
    """Whether HEARTBEAT still runs there: it makes its file anew at once."""
    (folder / "beat").unlink(missing_ok=True)
    with contextlib.suppress(AssertionError):
        return wait_for((folder / "beat").exists, 0.5)
