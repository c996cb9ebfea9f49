// Language tags: Intl.getCanonicalLocales and Intl.Locale.
import { getCanonicalLocales } from "@formatjs/intl-getcanonicallocales";
import { Locale } from "@formatjs/intl-locale";

export default (): object => ({ getCanonicalLocales, Locale });
