// A part of the page that shows one answer of the service, and never passes off an old one as new.

import { Failure } from "./api.js";
import { element, refill, unpressed } from "./dom.js";

const SECONDS_UNTIL_SLOW = 2, SECONDS_TO_SETTLE = 0.06;

export class Panel {
  #body; #status; #load; #draw; #waiting; #subject; #request; #failure;

  /**
   * `load(signal)` fetches an answer. `draw(answer)` gives the elements for `body`, and `draw()`
   * takes back whatever else it has written. `waiting` is what a slow answer says.
   */
  constructor(body, { load, draw, waiting = "Waiting for the service…" }) {
    [this.#body, this.#load, this.#draw, this.#waiting] = [body, load, draw, waiting];
    body.before(this.#status = element("p", { className: "status", role: "status" }));
  }

  /** Ask again. An answer about another `subject` goes at once; any other is dimmed meanwhile. */
  async show(subject) {
    this.#request?.abort();
    const { signal } = this.#request = new AbortController();
    if (subject !== this.#subject) this.#clear("");
    [this.#subject, this.#failure, this.#body.ariaBusy] = [subject, null, "true"];
    const slow = setTimeout(() => signal.aborted || this.#say(this.#waiting), SECONDS_UNTIL_SLOW * 1000);
    let answer, failure;
    try {
      await new Promise((done) => setTimeout(done, SECONDS_TO_SETTLE * 1000)); // typing and dragging ask once
      answer = await this.#load(signal);
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      failure = error;
    }
    clearTimeout(slow);
    await unpressed();
    if (signal.aborted) return;
    this.#body.ariaBusy = "false";
    if (failure) return this.#fail(failure);
    this.#say("");
    refill(this.#body, this.#draw(answer));
  }

  /** Ask again if the last failure was no fault of the request. */
  retry() {
    if (this.#failure?.passing) this.show(this.#subject);
  }

  #fail(failure) {
    this.#failure = failure;
    const text = failure.message.replace("cannot use `where`", "The filter does not work").replaceAll("`", "");
    this.#clear(failure.status === 401 ? "" : text, true);
    const typingHere = document.activeElement.closest(".card")?.contains(this.#status);
    if (typingHere && !failure.passing) this.#status.scrollIntoView({ block: "nearest" });
  }

  #clear(text, wrong) {
    this.#draw();
    refill(this.#body, []);
    this.#say(text, wrong);
  }

  #say(text, wrong = false) {
    this.#status.textContent = text;
    this.#status.classList.toggle("wrong", wrong && Boolean(text));
  }
}
