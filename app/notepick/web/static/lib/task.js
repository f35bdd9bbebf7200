// Work whose newest run is the only one that may show anything.

import { h, put } from "./dom.js";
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

  /** `fetch(signal)` must change nothing on the page: only `show(result)` does, unless a newer run has begun. */
  async run(label, fetch, show) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    this.#busy(true);
    put(this.status, h("p", { class: "working", role: "status" }, label));
    try {
      const result = await fetch(signal);
      if (signal.aborted) return;
      this.#busy(false);
      put(this.status);
      show(result);
    } catch (error) {
      if (!signal.aborted) this.#fail(error, () => this.run(label, fetch, show));
    }
  }

  #busy(busy) {
    this.output.ariaBusy = String(busy);
    this.output.inert = busy;
  }

  #fail(error, retry) {
    const hopeless = error instanceof TypingError || [413, 422].includes(error.status);
    const again = !hopeless && h("button", { click: retry }, "Try again");
    this.#busy(false);
    put(this.output);
    put(this.status, h("div", { class: "notice error", role: "alert" }, h("p", {}, prose(error.message)), again));
    error.input?.closest("details")?.setAttribute("open", "");
    error.input?.focus();
  }
}
