// Building elements. A string only ever becomes a text node.

export const $ = (selector) => document.querySelector(selector);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** An attribute whose value is a function is a listener for the event of that name. */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const put = (element, ...children) => element.replaceChildren(...present(children));

/** Resolves to whether the dialog was closed by its "yes" button. */
export function ask(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Calls `use(file)` with each file chosen in a hidden input, which the button just before it opens. */
export function onFile(input, use) {
  input.previousElementSibling.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const [file] = input.files;
    input.value = ""; // or choosing the same file again would do nothing
    if (file) use(file);
  });
}

/** Scrolls to a new result if it begins off the screen or at its very foot, as it does on a phone. */
export function reveal(element) {
  const { top, height } = element.getBoundingClientRect();
  if (height && (top < 0 || top + Math.min(height, 240) > innerHeight)) element.scrollIntoView();
}

export const currentView = () =>
  ["#portfolio", "#account", "#models"].includes(location.hash) ? location.hash.slice(1) : "listings";
