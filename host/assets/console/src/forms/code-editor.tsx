import { closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { javascript } from "@codemirror/lang-javascript";
import { json } from "@codemirror/lang-json";
import { yaml } from "@codemirror/lang-yaml";
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { Annotation, type Extension } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";
import type { Diagnostic } from "../api/types.ts";

const LANGUAGES = {
  typescript: (): Extension => javascript({ typescript: true }),
  json,
  yaml,
  text: (): Extension => EditorView.lineWrapping,
};

export type Language = keyof typeof LANGUAGES;

const COLOURS = HighlightStyle.define([
  { tag: tags.keyword, color: "var(--keyword)" },
  { tag: [tags.string, tags.regexp], color: "var(--good)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--warn)" },
  { tag: [tags.definition(tags.propertyName), tags.typeName], color: "var(--accent)" },
  { tag: tags.comment, color: "var(--faint)" },
]);

const THEME = EditorView.theme({
  "&": { maxHeight: "32rem", fontSize: "0.85rem" },
  "&.cm-focused": { outline: "none" },
  ".cm-content": { minHeight: "9rem", caretColor: "var(--text)" },
  ".cm-scroller": { fontFamily: "var(--monospace)" },
  ".cm-gutters, .cm-panels, .cm-tooltip": { background: "var(--page)", color: "var(--faint)", border: "none" },
  ".cm-specialChar": { color: "var(--bad)" },
});

const FROM_OUTSIDE = Annotation.define<boolean>();

/** Lines end where the compiler ends them, which is also at two characters that an editor does not break at. */
function offsetOf(text: string, { line, column }: Diagnostic): number {
  const before = text.split(/[\n\u2028\u2029]/, Math.max(0, line - 1));
  return Math.min(
    text.length,
    before.reduce((sum, earlier) => sum + earlier.length + 1, Math.max(0, column - 1)),
  );
}

interface Props {
  label: string;
  language: Language;
  text: string;
  type: (text: string) => void;
  diagnostics?: Diagnostic[];
  /** The cursor goes there whenever this is another object. */
  place?: Diagnostic;
}

export function CodeEditor({ label, language, text, type, diagnostics, place }: Props): ReactNode {
  const host = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const lastText = useRef(text);
  const onChange = useEffectEvent((typed: string) => {
    lastText.current = typed;
    type(typed);
  });

  useEffect(() => {
    const element = host.current as HTMLDivElement;
    // In a shadow root CodeMirror adopts its styles, where elsewhere it would need inline ones, which the CSP forbids.
    const root = element.shadowRoot ?? element.attachShadow({ mode: "open" });
    const submit = (): boolean => {
      element.closest("form")?.requestSubmit();
      return true;
    };
    view.current = new EditorView({
      doc: lastText.current,
      parent: root,
      root,
      extensions: [
        [lineNumbers(), highlightSpecialChars(), history(), indentOnInput(), bracketMatching(), closeBrackets()],
        [LANGUAGES[language](), syntaxHighlighting(COLOURS), THEME],
        // Tab is left alone, so that the keyboard is not caught here.
        keymap.of([{ key: "Mod-Enter", run: submit }, ...defaultKeymap, ...historyKeymap, ...searchKeymap]),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !transactions.some((change) => change.annotation(FROM_OUTSIDE)))
            onChange(state.doc.toString());
        }),
      ],
    });
    return () => view.current?.destroy();
  }, [label, language]);

  useEffect(() => {
    if (text === lastText.current) return;
    lastText.current = text;
    view.current?.dispatch({
      changes: { from: 0, to: view.current.state.doc.length, insert: text },
      annotations: FROM_OUTSIDE.of(true),
    });
  }, [text]);

  useEffect(() => {
    const editor = view.current as EditorView;
    const marks = (diagnostics ?? []).map((diagnostic) => {
      const from = offsetOf(editor.state.doc.toString(), diagnostic);
      return {
        from,
        to: Math.min(from + 1, editor.state.doc.length),
        severity: "error" as const,
        message: diagnostic.message,
      };
    });
    editor.dispatch(setDiagnostics(editor.state, marks));
  }, [diagnostics]);

  useEffect(() => {
    if (!place) return;
    const editor = view.current as EditorView;
    editor.focus();
    editor.dispatch({ selection: { anchor: offsetOf(editor.state.doc.toString(), place) }, scrollIntoView: true });
  }, [place]);

  return <div className="editor" ref={host} />;
}
