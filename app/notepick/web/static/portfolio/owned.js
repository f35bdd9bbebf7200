// What an order must count: the notes that the user holds, and orders that have not become notes yet.

import { isExample } from "../files.js";
import { platformOf, snapshot } from "../lib/api.js";
import { $, h, put } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { parseVerbatim } from "../lib/json.js";
import { recall, remember } from "../lib/memory.js";
import { announce, on, state } from "../state.js";
import { plan } from "./plan.js";

const MOST_ORDER_BYTES = 2 ** 20;

/** Each is {platform, name, text}. They outlast the tab, since a bid can take weeks to become a note. */
const orders = () => recall("pending", localStorage) ?? [];
const ownOrders = () => orders().filter(({ platform }) => platform === plan.platform);

/** Why the notes are not counted with these listings, if they are not. */
function notesSetAside() {
  const { holdings, holdingsPlatform: platform, listings } = state;
  if (isExample(holdings) && !isExample(listings)) return "The example account is made up, so it is not counted here.";
  const foreign = holdings && platform && platform !== plan.platform;
  return foreign && `${holdings.name} holds ${platformOf(platform).title} notes, so it is not counted here.`;
}

export const countedHoldings = () => (notesSetAside() ? null : state.holdings);
export const countedOrders = () => ownOrders().flatMap(({ text }) => parseVerbatim(text));

/** Sentences on the notes and orders that belong to other platforms than the listings do. They are kept. */
export function uncounted() {
  const others = orders().length - ownOrders().length;
  return [
    notesSetAside(),
    others > 0 &&
      `${plural(others, "pending order")} for another platform ${others === 1 ? "is" : "are"} not counted here.`,
  ];
}

function setOrders(next) {
  remember("pending", next, localStorage);
  announce("pending");
}

export function addOrder(order) {
  setOrders([...orders().filter(({ text }) => text !== order.text), order]);
}

export async function readOrder(file) {
  const text = file.size <= MOST_ORDER_BYTES ? await (await snapshot(file)).text() : "";
  try {
    parseVerbatim(text);
  } catch {
    throw new Error(
      `${file.name} is not an order. Choose one that Notepick gave you, or the platform's response to it, as JSON.`,
    );
  }
  return { platform: plan.platform, name: file.name, text };
}

function draw() {
  const [notes, others] = uncounted();
  const held =
    state.holdings &&
    (state.holdingsPlatform
      ? `Counted: ${state.holdings.name}`
      : `${state.holdings.name} is not valued yet: see Account.`);
  $("#holdings-facts").textContent = notes || held || "Add them to optimise your whole account.";
  $("#no-holdings").hidden = !state.holdings;
  const item = ({ name, text }) => {
    const click = () => setOrders(orders().filter((order) => order.text !== text));
    return h(
      "li",
      {},
      name,
      h("button", { type: "button", class: "link", click, "aria-label": `Remove ${name}` }, "Remove"),
    );
  };
  put($("#pending-orders"), ownOrders().map(item));
  const prompt = ownOrders().length
    ? "Counted until you remove them."
    : "Add orders that are not notes yet, so that no loan is bought twice.";
  $("#pending-facts").textContent = [prompt, others].filter(Boolean).join(" ");
}

export function startOwned() {
  addEventListener("storage", () => announce("pending")); // changed in another tab
  on("scores holdings valued pending", draw);
}
