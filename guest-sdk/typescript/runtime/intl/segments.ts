// Intl.Segmenter, for graphemes. Words and sentences take dictionaries and rules that FormatJS lacks.
import { Segmenter } from "@formatjs/intl-segmenter";
import { lacking } from "../globals.ts";
import { loadFirst } from "./service.ts";

loadFirst();

export default (): object => ({
  Segmenter: new Proxy(Segmenter, {
    construct(target, [locales, options], subclass): object {
      if (options?.granularity === "word" || options?.granularity === "sentence")
        throw lacking(`Intl.Segmenter by ${options.granularity}`);
      return Reflect.construct(target, [locales, options], subclass);
    },
  }),
});
