// The API's values as text. A null is a dash, and never zero. What rounds to zero has no sign.

function formatter(options) {
  const format = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (value) => (value == null ? "–" : format.format(value).replace("-", "−"));
}

const places = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });

export const count = formatter({ maximumFractionDigits: 1 });
export const ratio = formatter(places(3));
export const twoPlaces = formatter(places(2));
export const percent = formatter({ style: "percent", ...places(1) });
export const finePercent = formatter({ style: "percent", ...places(2) });
export const percentAtLeast = formatter({ style: "percent", ...places(1), roundingMode: "floor" });

/** An axis's ticks all get the places that its step needs. */
export const percentTick = (value, step) =>
  formatter({ style: "percent", ...places(Math.max(0, Math.ceil(-Math.log10(step * 100) - 1e-9))) })(value);

const signed = formatter({ ...places(1), signDisplay: "exceptZero" });
export const points = (fraction) => `${signed(fraction * 100)} points`;

/** A simulation cannot show that a chance is nil. */
export const chance = (share) => (share < 0.001 ? "< 0.1%" : percent(share));

/**
 * Formatters for one currency: `exact` for sums paid, `cents` and `whole` for columns, `about` and `gain` for forecasts, which are shown with
 * cents only when small, and `tick` for an axis. The first release's records name no currency.
 */
export function moneyIn(currency = "USD") {
  const money = (options) =>
    formatter({ style: "currency", currency, trailingZeroDisplay: "stripIfInteger", ...options });
  const rough = (options) => {
    const [small, large] = [money(options), money({ ...places(0), ...options })];
    return (value) => (Math.abs(value) < 100 ? small : large)(value);
  };
  const exact = money({});
  const cents = money({ trailingZeroDisplay: "auto" });
  const compact = money({ notation: "compact", maximumSignificantDigits: 3 });
  const tick = (value, step) => (step < 1 ? cents : compact)(value);
  return {
    exact,
    cents,
    whole: money(places(0)),
    tick,
    about: rough({}),
    gain: rough({ signDisplay: "exceptZero" }),
    sign: exact(0).replace(/[\s0]/g, ""),
  };
}

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export const moment = (iso) => new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

/** "2017-01" as "Jan 2017", or the month that is `later` months after it. */
export function month(text, later = 0) {
  const [year, number] = text.split("-").map(Number);
  return new Date(year, number - 1 + later).toLocaleString("en-US", { month: "short", year: "numeric" });
}

export const MODELS = {
  blend: "Blend",
  mlr: "Logistic regression",
  svm: "Support vector machine",
  nb: "Naive Bayes",
  rf: "Random forest",
};
export const OBJECTIVES = { max_sharpe: "Best return for the risk", max_return: "Highest return" };
export const STRESSES = { 1.5: "Defaults × 1.5", 2: "Defaults × 2", 3: "Defaults × 3", recession: "A recession" };
