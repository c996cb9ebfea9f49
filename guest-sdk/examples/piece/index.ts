import { AuthenticationType, HttpMethod, httpClient } from "@activepieces/pieces-common";
import { createAction, createPiece, PieceAuth, Property } from "@activepieces/pieces-framework";

const addNote = createAction({
  name: "add_note",
  displayName: "Add a note",
  description: "Add a note to a notebook",
  props: {
    url: Property.ShortText({ displayName: "The notebook's URL", required: true }),
    text: Property.LongText({ displayName: "Text", required: true }),
    pinned: Property.Checkbox({ displayName: "Pin it", defaultValue: false }),
  },
  async run({ auth, propsValue, store }): Promise<unknown> {
    const response = await httpClient.sendRequest({
      method: HttpMethod.POST,
      url: `${propsValue.url}/notes`,
      authentication: { type: AuthenticationType.BEARER_TOKEN, token: `${auth}` },
      queryParams: { pinned: propsValue.pinned },
      body: { text: propsValue.text, after: await store.get("last") },
    });
    await store.put("last", propsValue.text);
    return response.body;
  },
});

export const notebook = createPiece({
  displayName: "Notebook",
  auth: PieceAuth.SecretText({ displayName: "API token", required: true }),
  actions: [addNote],
});
