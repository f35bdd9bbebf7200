// An axis: round ticks that cover the values, and where a value falls in pixels.

/** `axis.include` widens it to hold those values. With `axis.labels`, value n is the nth label. */
export function scale(axis, values, from, to, pixelsPerTick) {
  const { low, high, ticks, step } = axis.labels
    ? labelRange(axis.labels, Math.abs(to - from))
    : roundRange([...values, ...(axis.include ?? [])], Math.abs(to - from) / pixelsPerTick);
  return {
    ticks,
    label: (tick) => axis.labels?.[tick] ?? axis.format(tick, step),
    at: (value) => Math.round((from + ((value - low) / (high - low)) * (to - from)) * 10) / 10,
  };
}

/** As many labels as fit without touching. */
function labelRange(labels, pixels) {
  const widest = 7 * Math.max(...labels.map((label) => label.length)) + 6;
  const every = Math.ceil((labels.length * widest) / pixels);
  return { low: -0.5, high: labels.length - 0.5, ticks: [...labels.keys()].filter((place) => place % every === 0) };
}

function roundRange(values, mostTicks) {
  let least = values.reduce((a, b) => Math.min(a, b), Infinity);
  let most = values.reduce((a, b) => Math.max(a, b), -Infinity);
  if (!values.length) [least, most] = [0, 1];
  if (most - least < 1e-4) [least, most] = [least - 0.005, most + 0.005];
  const rough = (most - least) / Math.max(mostTicks, 2);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough * 0.999);
  const [first, last] = [Math.floor(least / step + 1e-9), Math.ceil(most / step - 1e-9)];
  const ticks = Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
  return { low: first * step, high: last * step, ticks, step };
}
