"""Turns the body of an HTTP answer into text, by the compression and the character set that it declares."""

import codecs
import re
import zlib

MAX_REPLY_BYTES = 1024 * 1024
TOO_LONG = f"the answer broke off, or is longer than {MAX_REPLY_BYTES >> 20} MB"

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_XML_ENCODING = re.compile(r"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.:-]{1,40})""", re.ASCII)
# Python's registry also has codecs that are no character sets, such as `unicode-escape` and `punycode`.
_CHARACTER_SETS = re.compile(r"utf-(8|16)|cp\d|iso(8859|2022)|shift_jis|euc_|gb|big5|koi8|mac-|tis-")
# Servers that declare the first mean the second, and browsers read them so.
_SUPERSETS = {"iso8859-1": "cp1252", "ascii": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}


def decode_body(body: bytes, content_type: str, content_encoding: str) -> str:
    """Raises a ValueError for a body that it would garble."""
    body = _decompress(body, content_encoding.strip().lower())
    return body.decode(_character_set(body, content_type), errors="replace") if body else ""


def _decompress(body: bytes, encoding: str) -> bytes:
    if not body or encoding in ("", "identity"):
        return body
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise ValueError(f"the answer is compressed with {encoding[:40]}. Only gzip and deflate can be read")
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # 32 accepts both gzip's header and zlib's
    try:
        plain = stream.decompress(body, MAX_REPLY_BYTES + 1)
    except zlib.error:
        raise ValueError(f"the answer declares {encoding}, and is not") from None
    if not stream.eof or len(plain) > MAX_REPLY_BYTES:
        raise ValueError(TOO_LONG)
    return plain


def _character_set(body: bytes, content_type: str) -> str:
    for mark, name in _BYTE_ORDER_MARKS.items():
        if body.startswith(mark):
            return name
    declared = _CHARSET.search(content_type) or _XML_ENCODING.match(body[:200].decode("latin-1"))
    if not declared:
        return "utf-8"
    try:
        name = codecs.lookup(declared[1]).name
    except LookupError:
        return "utf-8"  # as `fetch` does for a label that it does not know
    name = _SUPERSETS.get(name, name)
    return name if _CHARACTER_SETS.match(name) else "utf-8"
