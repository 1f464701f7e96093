import random

import zxingcpp
from PIL import Image

from escalations_api.domain.labels import barcode_of

LABEL_MODULES = 3.7 * 203 / 3  # the label's width inside its padding, at three dots a module


def test_an_independent_decoder_reads_every_kind_of_container_id():
    """Runs of digits make the encoder change code sets."""
    rng = random.Random(1)
    for _ in range(500):
        letters = rng.choice(["", "A", "ABCD", "ABCDEFGHJKMNPQRSTVWXYZ"])
        container_id = "C" + "".join(rng.choices("0123456789" + letters, k=12))
        modules = "0" * 10 + barcode_of(container_id) + "0" * 10
        pixels = bytes(0 if module == "1" else 255 for module in modules for _ in range(2))
        [read] = zxingcpp.read_barcodes(Image.frombytes("L", (len(pixels), 8), pixels * 8))
        assert (read.format, read.text) == (zxingcpp.BarcodeFormat.Code128, container_id)
        assert len(modules) <= LABEL_MODULES
