// Which suite makes each write of the API through the console. A suite fails if it has not made all of its own.
export const WRITES = {
  newcomer: [
    "PUT /activation",
    "POST /plugins/build",
    "PATCH /installs/{source}/{name}",
    "POST /installs/{source}/{name}/rollback",
    "DELETE /installs/{source}/{name}",
  ],
  adding: [
    "PUT /installs/{source}/{name}",
    "POST /installs/{source}/{name}/check",
    "POST /installs/{source}/{name}/refresh",
    "PUT /installs/{source}/{name}/credential",
    "PATCH /installs/{source}/{name}/credential",
    "DELETE /installs/{source}/{name}/credential",
    "POST /installs/{source}/{name}/authorize",
    "POST /installs/{source}/{name}/confirm",
    "POST /skills",
    "PUT /plugins/authored/{name}",
    "POST /catalog/sync",
    "PATCH /catalog/{id}",
    "POST /mcp/servers",
  ],
  trying: [
    "POST /call",
    "POST /run",
    "POST /prompts/get",
    "POST /resources/read",
    "POST /tasks",
    "POST /tasks/{id}/answers",
    "POST /tasks/{id}/cancel",
  ],
  governing: [
    "PUT /rules",
    "POST /rules/explain",
    "POST /approvals/{id}/approve",
    "POST /approvals/{id}/reject",
    "PUT /guards/{name}",
    "DELETE /guards/{name}",
    "PUT /recording",
    "POST /keys",
    "DELETE /keys/{id}",
    "DELETE /users/{user}",
    "PUT /policy",
    "PUT /prices/{tool}",
    "DELETE /prices/{tool}",
    "POST /payments/{id}/resolve",
    "PUT /webhooks/{name}",
    "POST /webhooks/{name}/test",
    "DELETE /webhooks/{name}",
    "POST /apply",
  ],
  operating: [
    "PATCH /quotas",
    "PATCH /private-origins",
    "PUT /sources/{source}",
    "POST /sources/{source}/promote",
    "POST /sources/{source}/rollback",
    "POST /sources/{source}/upgrade",
    "DELETE /sources/{source}",
    "POST /installs/{source}/{name}/upgrade",
    "PUT /registries/{registry}",
    "DELETE /registries/{registry}",
    "PUT /trust",
  ],
};

/** Only a company's sign-in makes a grant, so ../company-login.js ends one. */
export const WITH_A_COMPANY_LOGIN = ["DELETE /grants/{id}"];

/** Each is another name for deleting an install, which the console does by `DELETE /installs/{source}/{name}`. */
export const EXCEPTIONS = [
  "DELETE /mcp/servers/{id}",
  "DELETE /plugins/authored/{name}",
  "DELETE /skills/{id}",
  "DELETE /skills/authored",
];
