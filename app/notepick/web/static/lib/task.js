// Work whose newest run is the only one that may show anything.

import { h, put, reveal } from "./dom.js";
import { askForKey } from "./key.js";
import { prose } from "./parts.js";
import { TypingError } from "./typed.js";

export class Task {
  #controller = new AbortController();

  /** `status` shows the progress or the failure. `output` is out of use during a run, and emptied by a failure. */
  constructor(status, output = h("div")) {
    this.status = status;
    this.output = output;
  }

  cancel() {
    this.#controller.abort();
    this.#busy(false);
    put(this.status);
  }

  /**
   * `fetch(signal)` must change nothing on the page: only `show(result)` does, unless a newer run has begun.
   * `retry` is what "Try again" does, and `handlers` replace the message for problems with their codes.
   */
  async run(label, fetch, show, { retry = () => this.run(label, fetch, show, { handlers }), handlers = {} } = {}) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    this.#busy(true);
    put(this.status, h("p", { class: "working", role: "status" }, label));
    try {
      const result = await fetch(signal);
      if (signal.aborted) return;
      this.#busy(false);
      put(this.status);
      await show(result);
    } catch (error) {
      if (signal.aborted) return;
      this.cancel();
      if (error.code in handlers) handlers[error.code]();
      else this.#fail(error, retry);
    }
  }

  #busy(busy) {
    this.output.ariaBusy = String(busy);
    this.output.inert = busy;
  }

  #fail(error, retry) {
    const hopeless = error instanceof TypingError || [413, 422].includes(error.status);
    const withKey = async () => (await askForKey(error.message)) && retry();
    const again =
      !hopeless &&
      h("button", { click: error.needsKey ? withKey : retry }, error.needsKey ? "Enter a key" : "Try again");
    put(this.output);
    put(this.status, h("div", { class: "notice error", role: "alert" }, h("p", {}, prose(error.message)), again));
    error.input?.closest("details")?.setAttribute("open", "");
    if (error.input) showAtBox(error);
    else if (!document.activeElement.matches("input")) reveal(this.status);
  }
}

/** On a phone the notice may be a screen away from the box, so the browser repeats it there. */
function showAtBox({ input, message }) {
  input.focus();
  input.setCustomValidity(message);
  input.reportValidity();
  for (const event of ["input", "blur"])
    input.addEventListener(event, () => input.setCustomValidity(""), { once: true });
}
