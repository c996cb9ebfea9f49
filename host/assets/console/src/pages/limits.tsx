import type { ReactNode } from "react";
import { tagOf } from "../api/client.ts";
import { useApi, useGet } from "../api/queries.ts";
import type { Model } from "../api/types.ts";
import { useMe, useOtherOrg } from "../app/caller.ts";
import { choice, flag, formOf, inARow, list, required, type Shape, text, usually, whole } from "../forms/builders.tsx";
import { Form } from "../forms/form.tsx";
import { Await } from "../ui/await.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Budgets } from "./budgets.tsx";
import { Sentences } from "./plan.tsx";
import { PrivateOrigins, Quotas } from "./quotas.tsx";

type Policy = Model<"Policy">;

function policyForm(offersImposing: boolean): Shape<Policy> {
  const imposed = offersImposing && flag("Imposed, so that the org's admins cannot change it");
  const budget = formOf<Model<"BudgetRule">>({
    project: text("Project", "Left empty, it is the whole org."),
    period: usually(choice<Model<"Period">>("Period", ["day", "month", "total"]), "month"),
    calls: whole("Most calls"),
    cents: whole("Most fees, in cents"),
    imposed,
  });
  const rateLimit = formOf<Model<"RateLimitRule">>({
    calls: required(whole("Calls")),
    seconds: required(whole("In seconds")),
    per: usually(choice<Model<"Per">>("For each", ["org", "key", "tool"]), "org"),
    tool: text("Only this tool"),
    key: text("Only this key", "By its id."),
    imposed,
  });
  return formOf<Policy>({
    budgets: list("Budgets", "Budget", inARow(budget), "A call past a budget is refused."),
    rateLimits: list("Rate limits", "Rate limit", inARow(rateLimit)),
    pin: flag("Pin each tool as it is switched on", "A pinned tool goes off when its definition changes."),
  });
}

const OF_ONE_SIDE = policyForm(false);
const OF_BOTH_SIDES = policyForm(true);

export function Limits(): ReactNode {
  const loaded = useGet("GET /policy", { query: { org: useOtherOrg() } });
  return (
    <Page title="Budgets and quotas">
      <Await loaded={loaded}>
        {(policy) => (
          <>
            <Card title="Spending">
              <Budgets budgets={policy.budgets ?? []} />
            </Card>
            <PolicyEditor policy={policy} />
          </>
        )}
      </Await>
      <Quotas />
      <PrivateOrigins />
    </Page>
  );
}

/** An admin changes the org's own limits, an operator the imposed ones, and a SuperAdmin in their own org both. */
function PolicyEditor({ policy }: { policy: Policy }): ReactNode {
  const api = useApi();
  const org = useOtherOrg();
  const hasBoth = useMe().isOperator && !org;
  const isEditable = ({ imposed }: { imposed?: boolean | null }): boolean => hasBoth || !!imposed === !!org;
  function editable<Rule extends { imposed?: boolean | null }>(rules: Rule[] = []): Rule[] | undefined {
    const own = rules
      .filter(isEditable)
      .map(({ imposed, ...rule }) => (hasBoth && imposed ? { ...rule, imposed } : rule) as Rule);
    return own.length > 0 ? own : undefined;
  }
  function marked<Rule>(rules: Rule[] = []): Rule[] {
    return rules.map((rule) => ({ imposed: !!org, ...rule }));
  }
  const save = ({ budgets, rateLimits, pin = false }: Policy, seen?: string): Promise<unknown> =>
    api("PUT /policy", {
      query: { org },
      body: { budgets: marked(budgets), rateLimits: marked(rateLimits), pin },
      seen,
    });
  const others = policy.rateLimits
    ?.filter((rule) => !isEditable(rule))
    .map(
      ({ calls, seconds, per, tool, key }) => `${calls} calls in ${seconds} s, for each ${per} ${tool ?? key ?? ""}`,
    );
  return (
    <Card
      title={org ? "Imposed limits" : "Policy"}
      intro={org && "The org's admins can neither change nor drop these."}
    >
      <Sentences of={{ [org ? "The org's own rate limits" : "Rate limits that the operator imposes"]: others }} />
      <Form
        draft={org ? `The policy of ${org}` : "The policy"}
        shape={hasBoth ? OF_BOTH_SIDES : OF_ONE_SIDE}
        stored={{
          budgets: editable(policy.budgets),
          rateLimits: editable(policy.rateLimits),
          pin: policy.pin || undefined,
        }}
        tag={tagOf(policy)}
        verb="Save the policy"
        submit={save}
        done="Saved"
      />
    </Card>
  );
}
