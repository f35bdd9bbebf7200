// JSON whose numbers must survive being written again. An id past 2^53 would be rounded to another loan's.

const keeping = (wanted) => (text) =>
  JSON.parse(text, (_, value, context) =>
    typeof value === "number" && wanted(value) ? JSON.rawJSON(context.source) : value,
  );

/** Every number stays as it was written, for text that is only passed on. */
export const parseVerbatim = keeping(() => true);

/** Only the integers that a float cannot hold stay as they were written. */
export const parseExact = keeping((value) => Number.isInteger(value) && !Number.isSafeInteger(value));
