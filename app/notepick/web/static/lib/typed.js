// Numbers as people type them. An empty box gives undefined; one that could mean two things is refused.

/** What a box is called, without its unit or explanation. */
export const labelOf = (input) => input.labels[0].firstChild.textContent.split(/[:(]/)[0].trim();

export class TypingError extends Error {
  constructor(input, remedy) {
    super(`${labelOf(input)}: ${remedy}`);
    this.input = input;
  }
}

/** "2,5" is two and a half; "2,500" is not read, since it may be either that or thousands. */
function decimal(text) {
  return /^(\d+\.?\d*|\.\d+|\d+,\d{1,2})$/.test(text) ? text.replace(",", ".") : null;
}

export function typedNumber(input, most) {
  const value = Number(decimal(input.value.trim()));
  if (!(value > 0 && value <= most)) throw new TypingError(input, `write a number above 0 and up to ${most}.`);
  return value;
}

/** A currency's sign may come with the sum, if it is the one that the box asks for. */
export function typedMoney(input, sign, most = 100_000_000) {
  if (!input.value.trim()) return undefined;
  const text = input.value.replace(sign, "").trim();
  if (!/^(\d+|[1-9]\d{0,2}([, ]\d{3})+)(\.\d{1,2})?$/.test(text)) {
    throw new TypingError(input, "write the sum as 5000 or 5,000.00.");
  }
  const value = Number(text.replace(/[, ]/g, ""));
  if (!(value > 0 && value <= most))
    throw new TypingError(input, `write a sum above 0 and up to ${most.toLocaleString("en-US")}.`);
  return value;
}

/** As a fraction. The decimal point is moved in the text, since 14.3 / 100 is not the float 0.143. */
export function typedPercent(input, most = 100) {
  const text = input.value.trim();
  if (!text) return undefined;
  const digits = decimal(text.replace(/\s*%$/, ""));
  if (digits === null || Number(digits) > most) throw new TypingError(input, `write a percentage from 0 to ${most}.`);
  if (Number(digits) > 0 && Number(digits) < 1 && !text.endsWith("%")) {
    const whole = Number(`${digits}e2`);
    throw new TypingError(input, `write ${whole} for ${whole}%, or ${digits}% if you mean less than one percent.`);
  }
  return Number(`${digits}e-2`);
}

/** A fraction as `typedPercent` reads it back. */
export function percentText(fraction) {
  const value = Number((fraction * 100).toPrecision(12));
  const digits = value.toLocaleString("en-US", { maximumFractionDigits: 12 });
  return value > 0 && value < 1 ? `${digits}%` : digits;
}
