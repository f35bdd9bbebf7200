// The API's numbers as text. A null is a dash, and never zero.

function formatter(options) {
  const format = new Intl.NumberFormat("en-US", options);
  return (value) => (value == null ? "–" : format.format(value).replace("-", "−"));
}

const places = (digits) => ({ minimumFractionDigits: digits, maximumFractionDigits: digits });

export const count = formatter({});
export const ratio = formatter(places(3));
export const percent = formatter({ style: "percent", ...places(1) });
export const finePercent = formatter({ style: "percent", ...places(2) });
export const percentAtLeast = formatter({ style: "percent", ...places(1), roundingMode: "floor" });
export const dollars = formatter({ style: "currency", currency: "USD", trailingZeroDisplay: "stripIfInteger" });

/** An axis's ticks all get the places that its step needs. */
export const percentTick = (value, step) =>
  formatter({ style: "percent", ...places(Math.max(0, Math.ceil(-Math.log10(step * 100) - 1e-9))) })(value);

const signed = formatter({ ...places(1), signDisplay: "exceptZero" });
export const points = (fraction) => `${signed(fraction * 100)} points`;

/** A simulation cannot show that a chance is nil. */
export const chance = (share) => (share < 0.001 ? "< 0.1%" : percent(share));

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const MODELS = {
  blend: "Blend",
  mlr: "Logistic regression",
  svm: "Support vector machine",
  nb: "Naive Bayes",
  rf: "Random forest",
};
