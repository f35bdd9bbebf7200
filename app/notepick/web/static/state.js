// What the views share, and the events by which they hear of a change.

export const state = {
  listings: null, // a File in memory, so that every request sends the same bytes
  scores: null, // the server's response for those listings, or null while there is none
  holdings: null, // a File of the notes that the user owns
  holdingsPlatform: null, // its platform's name, once the server has read it
};

const events = new EventTarget();

/**
 * "listings", "holdings", "pending", "model", "bar", "key" and "promoted" say that an input changed.
 * "scores" and "valued" say that a response came.
 */
export const announce = (name) => events.dispatchEvent(new Event(name));

export function on(names, listener) {
  for (const name of names.split(" ")) events.addEventListener(name, () => listener());
}
