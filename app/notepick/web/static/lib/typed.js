// Numbers as people type them. An empty box gives undefined; one that could mean two things is refused.

export class TypingError extends Error {
  constructor(input, remedy) {
    super(`${input.labels[0].firstChild.textContent.split(":")[0].trim()}: ${remedy}`);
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

export function typedDollars(input, least, most = 100_000_000) {
  if (!input.value.trim()) return undefined;
  const text = input.value.trim().replace(/^\$\s*/, "");
  if (!/^(\d+|[1-9]\d{0,2}([, ]\d{3})+)(\.\d{1,2})?$/.test(text)) {
    throw new TypingError(input, "write dollars as 5000 or 5,000.00.");
  }
  const value = Number(text.replace(/[, ]/g, ""));
  if (value < least || value > most) {
    throw new TypingError(input, `write from ${least} to ${most.toLocaleString("en-US")}.`);
  }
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
