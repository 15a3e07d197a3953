"""Delta tables with the features that `deltalake` cannot write, laid out as the protocol describes them."""

import json
import struct
import uuid
import zlib

import pyarrow as pa
import pyarrow.parquet as pq

_TYPES = {
    "int32": "integer",
    "int64": "long",
    "double": "double",
    "string": "string",
    "large_string": "string",
}
_Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
_BITMAP_MAGIC, _ROARING_COOKIE = 1681511377, 12346


def field(name, kind, number=None, stored=None):
    mapping = {"delta.columnMapping.id": number, "delta.columnMapping.physicalName": stored}
    return {"name": name, "type": _TYPES[str(kind)], "nullable": True, "metadata": mapping if number else {}}


def commit(folder, *actions):
    (log := folder / "_delta_log").mkdir(parents=True, exist_ok=True)
    (log / f"{len(list(log.glob('*.json'))):020}.json").write_text("\n".join(map(json.dumps, actions)))


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def metadata(fields, partitions=(), mode=None):
    mapping = {"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "99"}
    return {
        "metaData": {
            "id": str(uuid.UUID(int=1)),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json.dumps({"type": "struct", "fields": fields}),
            "partitionColumns": partitions,
            "configuration": mapping if mode else {},
        }
    }


def added(folder, name, table, partition=None, **options):
    """Write a file, and return the action that adds it."""
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return {
        "add": {
            "path": name,
            "partitionValues": partition or {},
            "size": path.stat().st_size,
            "modificationTime": 0,
            "dataChange": True,
            "stats": json.dumps({"numRecords": len(table)}),
        }
    }


def deleting(folder, action, rows):
    """The actions that delete these rows, at most 4,096, of the file that ``action`` has added."""
    bitmap = struct.pack("<IQI", _BITMAP_MAGIC, 1, 0)
    bitmap += struct.pack(f"<IIHHI{len(rows)}H", _ROARING_COOKIE, 1, 0, len(rows) - 1, 16, *sorted(rows))
    name = uuid.uuid4()
    words = struct.unpack(">4I", name.bytes)
    content = b"\1" + struct.pack(">I", len(bitmap)) + bitmap + struct.pack(">I", zlib.crc32(bitmap))
    (folder / f"deletion_vector_{name}.bin").write_bytes(content)
    vector = {
        "storageType": "u",
        "pathOrInlineDv": "".join(
            _Z85[word // 85**power % 85] for word in words for power in range(4, -1, -1)
        ),
        "offset": 1,
        "sizeInBytes": len(bitmap),
        "cardinality": len(rows),
    }
    removal = {"path": action["add"]["path"], "dataChange": True, "deletionTimestamp": 0}
    return {"remove": removal}, {"add": action["add"] | {"deletionVector": vector}}


def numbered(table, names):
    """The table with these names, and with field numbers from 1."""
    fields = [
        pa.field(name, kind, metadata={"PARQUET:field_id": str(number)})
        for number, (name, kind) in enumerate(zip(names, table.schema.types, strict=True), 1)
    ]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields))
