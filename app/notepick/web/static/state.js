// What the views share, and the events by which they hear of a change.

export const state = {
  source: null, // {name, read()}: the listings, whose bytes are the same at every read
  scores: null, // the server's reply for that source, or null while there is none
};

const events = new EventTarget();

/** "source", "model", "bar" and "promoted" say that an input changed; "scores" that a reply came. */
export const announce = (name) => events.dispatchEvent(new Event(name));
export const on = (name, listener) => events.addEventListener(name, () => listener());
