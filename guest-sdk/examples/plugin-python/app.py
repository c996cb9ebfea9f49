"""A plugin from the WIT alone: componentize-py -d ../../../wit -w provider componentize app -o plugin.wasm"""

import json
import statistics

from wit_world import exports
from wit_world.exports.source import Reply
from wit_world.imports import log

NUMBERS = {"type": "array", "items": {"type": "number"}, "minItems": 1}
MEDIAN = {
    "name": "median",
    "description": "The median of some numbers",
    "inputSchema": {"type": "object", "properties": {"numbers": NUMBERS}, "required": ["numbers"]},
}


class Source(exports.Source):
    def describe(self, config: str | None) -> str:
        return "{}"

    def list_tools(self, config: str) -> str:
        return json.dumps({"tools": [{"definition": MEDIAN}]})

    def call(self, tool: str, binding: str, arguments: str) -> Reply:
        numbers = json.loads(arguments)["numbers"]
        log.write("info", f"{len(numbers)} numbers")
        return Reply(value=json.dumps({"median": statistics.median(numbers)}), is_error=False, hints=None)
