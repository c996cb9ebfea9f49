"""Drives each route of the tool plane through its published client, and prints how many it used."""

import os

from hanzoai.cloud import ApiClient, Configuration, ToolsApi
from hanzoai.cloud.exceptions import ForbiddenException
from hanzoai.cloud.models import ActivationReq, BuildRequest, CreateServerReq, CurateReq, SkillIn, ToolCall

PLUGIN = """
import { createAction, createPiece, Property } from "@activepieces/pieces-framework";
const props = { text: Property.ShortText({ displayName: "Text", required: true }) };
const shout = createAction({ name: "shout", description: "Shout", props, run: (ctx) => ctx.propsValue.text + "!" });
export const piece = createPiece({ displayName: "Loud", actions: [shout] });
"""


class Counting:
    def __init__(self, inner):
        self.inner, self.used = inner, set()

    def __getattr__(self, name):
        self.used.add(name)
        return getattr(self.inner, name)


configuration = Configuration(host=os.environ["TOOLBAY_URL"], access_token=os.environ["TOOLBAY_KEY"])
api = Counting(ToolsApi(ApiClient(configuration)))


def call(name, **arguments):
    return api.post_tools_call(ToolCall.model_construct(name=name, arguments=arguments)).result


synced = api.post_tools_catalog_sync()
assert (synced.added, synced.updated, synced.total) == (1, 0, 1)
assert api.patch_tools_catalog_by_id("com.example_sums", CurateReq(featured=True)).featured
listing = api.get_tools_catalog(q="SUMS", featured="true", limit=5).catalog[0]
assert api.get_tools_catalog_by_id(listing.id).transports == ["stdio", "streamable-http"]

server = api.post_tools_mcp_servers(CreateServerReq(listing=listing.id, secret="a-secret"))
assert (server.id, server.source, server.has_secret) == ("example-com", "catalog", True)
assert api.get_tools_mcp_servers().servers == [server]

skill = api.post_tools_skills(SkillIn(name="triage", description="Sort bugs", content="Read it")).skill
assert api.get_tools_skills_authored().skills == [skill]

built = api.post_tools_plugins_build(BuildRequest(name="loud", source=PLUGIN))
assert api.get_tools_plugins_authored().plugins == [built.plugin] and built.bytes > 0
assert "loud" in [plugin.name for plugin in api.get_tools_plugins().plugins]

try:
    call("loud_shout", text="hi")
    raise AssertionError("a tool that is off was called")
except ForbiddenException:
    pass
names = ["example-com_get-sum", "loud_shout", "skill_triage"]
assert api.put_tools_activation(ActivationReq(activate=names)).enabled == names
assert api.get_tools_activation().enabled == names
assert [tool.name for tool in api.get_tools(activated="true").tools] == names
assert [tool.name for tool in api.get_tools_skills(activated="true").tools] == ["skill_triage"]
assert call("example-com_get-sum", a=2, b=3)["content"][0]["text"] == "The sum of 2 and 3 is 5."
assert call("skill_triage")["content"] == "Read it"

assert api.delete_tools_skills_by_id(skill.id).deleted == "triage"
assert api.delete_tools_plugins_authored_by_id(built.plugin.id).deleted == built.plugin.id
api.delete_tools_mcp_servers_by_id(server.id)
assert api.get_tools().tools == []
print(len(api.used), "routes")
