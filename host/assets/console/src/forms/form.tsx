// The one form: it keeps what is typed, marks faults at their fields, sends once, and never replaces another's change unasked.
import { type ReactNode, type SubmitEvent, useEffect, useId, useMemo, useRef, useState } from "react";
import { problemOf, tagOf } from "../api/client.ts";
import { isSame } from "../api/json.ts";
import { Action, ignoreSecondClick, useWork } from "../ui/action.tsx";
import type { Question } from "../ui/confirm.tsx";
import { Diff } from "../ui/diff.tsx";
import { Failure, Notice } from "../ui/notice.tsx";
import { announce } from "../ui/toasts.tsx";
import type { Shape } from "./builders.tsx";
import { FormContext } from "./context.ts";
import { readDraft, useDraft, useDraftKey, writeDraft } from "./drafts.ts";
import { check, type Faults } from "./faults.ts";
import { Field } from "./field.tsx";
import { withoutSecrets } from "./schema.ts";

const NO_VALUE = {};

interface Props<Value, Reply> {
  shape: Shape<Value>;
  /** What the host holds, or else what the form starts with. */
  stored?: NoInfer<Partial<Value>>;
  /** Of `stored`, when that is the host's. */
  tag?: string;
  /** The name under which what is typed is kept until it is saved. */
  draft?: string;
  /** It tries something out, so what is typed stays after it is sent. */
  isScratch?: boolean;
  verb: string;
  submit: (value: Value, seen?: string) => Promise<Reply>;
  /** A second button, which sends the same fields elsewhere. */
  otherWay?: { verb: string; submit: (value: Value) => Promise<Reply> };
  /** A button that deletes what the form changes, and with that what is typed in it. */
  removal?: { asks: Omit<Question, "verb">; run: () => Promise<unknown> };
  /** Enter in a field does not send it, since that would choose for the user. */
  needsPress?: boolean;
  /** The pointer of the part that the host's `errors` are about. */
  errorsAt?: string;
  done?: string;
  /** Called only if the form is still on show. */
  after?: (reply: Reply) => void;
  result?: (reply: Reply) => ReactNode;
  /** More about a failure, below its message. */
  explain?: (error: unknown) => ReactNode;
  /** Further buttons. */
  children?: ReactNode;
}

interface Outcome<Reply> {
  reply?: { of: Reply };
  error?: unknown;
  faults?: Faults;
}

export function Form<Value, Reply>(props: Props<Value, Reply>): ReactNode {
  const { shape, stored = NO_VALUE, tag, isScratch, errorsAt = "" } = props;
  const ownId = useId();
  const key = useDraftKey(props.draft ?? ownId);
  const draft = useDraft(key);
  const value = draft ? draft.value : stored;
  const isOutdated = tag !== undefined && draft !== undefined && !isSame(draft.base, stored);
  const [outcome, setOutcome] = useState<Outcome<Reply>>({});
  const { isBusy, start } = useWork();
  const element = useRef<HTMLFormElement>(null);
  const ending = useRef<HTMLDivElement>(null);

  const isNameless = props.draft === undefined;
  useEffect(() => (isNameless ? () => writeDraft(key, undefined) : undefined), [key, isNameless]);
  useEffect(() => {
    if (outcome.faults?.size) element.current?.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
    else ending.current?.scrollIntoView({ block: "nearest" });
  }, [outcome]);

  function set(next: unknown = NO_VALUE): void {
    const begun = readDraft(key) ?? {
      title: props.draft ?? "",
      page: location.hash,
      base: tag && stored,
      tag,
      isScratch: isScratch || isNameless,
    };
    writeDraft(
      key,
      isSame(next, stored) ? undefined : { ...begun, value: next, storable: () => withoutSecrets(shape, next) },
    );
  }

  function send(seen: string | undefined, submit = props.submit): void {
    const checked = check(shape, value);
    if (checked.faults.size > 0) {
      setOutcome({ ...outcome, error: undefined, faults: checked.faults });
      return;
    }
    start({
      run: () => {
        setOutcome({});
        return submit(checked.value as Value, seen);
      },
      succeed: (reply) => {
        const latest = readDraft(key);
        // What was typed while the request was on its way is a further change.
        const further =
          latest && latest.value !== value
            ? { ...latest, base: tag && withoutSecrets(shape, checked.value), tag: tag && tagOf(reply) }
            : undefined;
        if (!isScratch) writeDraft(key, further);
        setOutcome({ reply: { of: reply } });
        if (props.done) announce({ success: props.done });
        if (element.current) props.after?.(reply);
      },
      fail: (error) => {
        const errors = problemOf(error)?.errors ?? [];
        setOutcome({ error, faults: new Map(errors.map(({ pointer, message }) => [errorsAt + pointer, message])) });
        if (!element.current) announce({ error });
      },
    });
  }

  async function remove(): Promise<void> {
    await props.removal?.run();
    writeDraft(key, undefined);
  }

  function sendAsSeen(): void {
    send(isOutdated ? draft.tag : tag);
  }

  function onSubmit(event: SubmitEvent): void {
    event.preventDefault();
    event.stopPropagation();
    if (!props.needsPress) sendAsSeen();
  }

  const state = useMemo(
    () => ({ root: shape, faults: outcome.faults ?? new Map(), diagnostics: problemOf(outcome.error)?.diagnostics }),
    [shape, outcome],
  );
  return (
    <div className="stack">
      <form className="stack" ref={element} onSubmit={onSubmit} noValidate>
        <FormContext value={state}>
          <Field schema={shape} label="" pointer="" isRequired value={value} set={set} />
        </FormContext>
        <Failure error={outcome.error}>{props.explain?.(outcome.error)}</Failure>
        {!outcome.error && state.faults.size > 0 && <Notice tone="bad">{faultsIn(state.faults)}</Notice>}
        {isOutdated && (
          <Notice tone="warn">
            <p>Somebody has changed this since you began. Your text is kept above, and this is what they changed:</p>
            <Diff before={draft.base} after={stored} />
            <button type="button" onClick={(event) => ignoreSecondClick(event) || send(tag)}>
              Save mine over theirs
            </button>
          </Notice>
        )}
        <div className="row">
          <button
            type={props.needsPress ? "button" : "submit"}
            className="primary"
            aria-disabled={isBusy}
            aria-busy={isBusy}
            onClick={(event) => ignoreSecondClick(event) || (props.needsPress && sendAsSeen())}
          >
            {props.verb}
          </button>
          {props.otherWay && (
            <button
              type="button"
              aria-disabled={isBusy}
              onClick={(event) => ignoreSecondClick(event) || send(tag, props.otherWay?.submit)}
            >
              {props.otherWay.verb}
            </button>
          )}
          {props.children}
          {props.removal && (
            <Action look="danger" asks={props.removal.asks} run={remove} done="Deleted">
              Delete
            </Action>
          )}
          {draft && !draft.isScratch && <Discard draftKey={key} after={() => setOutcome({ reply: outcome.reply })} />}
        </div>
      </form>
      {outcome.reply && props.result && (
        <div className="stack" ref={ending}>
          {props.result(outcome.reply.of)}
        </div>
      )}
    </div>
  );
}

/** It names them, since JSON has no fields to mark. */
function faultsIn(faults: Faults): string {
  const places = [...faults.keys()].map((pointer) => pointer.slice(1) || "the text");
  return `Nothing was sent. Mend ${places.slice(0, 5).join(", ")}${places.length > 5 ? " and the others that are marked" : ""}.`;
}

export function Discard({ draftKey, after }: { draftKey: string; after?: () => void }): ReactNode {
  const discard = async (): Promise<void> => {
    writeDraft(draftKey, undefined);
    after?.();
  };
  return (
    <Action asks={{ question: "Discard what you have typed?", isDangerous: true }} run={discard}>
      Discard changes
    </Action>
  );
}
