"""Lists and calls through the client's later form, which uses /v1/tool."""

import os

from hanzoai.cloud import ApiClient, Configuration, ToolApi, models

api = ToolApi(ApiClient(Configuration(host=os.environ["TOOLBAY_URL"], access_token=os.environ["TOOLBAY_KEY"])))
(name,) = [tool.name for tool in api.get_tool().tools if tool.name.endswith("get-sum")]
called = api.post_tool_call(models.ToolToolCall.model_construct(name=name, arguments={"a": 2, "b": 3}))
print(called.result["content"][0]["text"])
