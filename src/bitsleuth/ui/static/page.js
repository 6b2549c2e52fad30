// One page: its forms, their slots and outputs, and the one job that it may be running.
import { job } from "./client.js";
import { Output } from "./output.js";
import { Slot } from "./slot.js";

export class Page {
  slots = new Map();
  #outputs = new Map();
  #running = null;

  constructor(root) {
    this.root = root;
    this.name = root.dataset.page;
    this.link = document.querySelector(`nav a[href="#${this.name}"]`);
    for (const step of root.querySelectorAll(".step")) {
      this.#outputs.set(step, new Output(step.querySelector(".output"), () => this.cancel()));
    }
    for (const form of root.querySelectorAll("form")) {
      const { step, eager } = form.dataset;
      form.onsubmit = (event) => {
        event.preventDefault();
        this.run(step, event.submitter?.value || step);
      };
      const onGiven = (fault) => {
        if (fault) this.outputOf(step).error({ text: fault });
        else if (eager !== undefined) this.run(step);
      };
      for (const each of form.querySelectorAll("[data-slot]")) {
        this.slots.set(each.dataset.slot, new Slot(each, onGiven));
      }
    }
  }

  form(step) {
    return this.root.querySelector(`form[data-step="${step}"]`);
  }

  outputOf(step) {
    return this.#outputs.get(this.form(step).closest(".step"));
  }

  cancel() {
    const running = this.#running;
    this.#running = null;
    this.link.ariaBusy = "false";
    running?.controller.abort();
    running?.output.finish("cancelled");
  }

  // What later steps show, and the files made for them, came from this step's last run.
  #clearAfter(form) {
    for (let step = form.closest(".step"); (step = step.nextElementSibling); ) {
      this.#outputs.get(step).clear();
      for (const slot of this.slots.values()) {
        if (slot.isMade && step.contains(slot.root)) slot.set([]);
      }
    }
  }

  #filesOf(form) {
    const own = [...form.querySelectorAll("[data-slot]")].map((each) => each.dataset.slot);
    const names = form.dataset.uses ? [...own, form.dataset.uses] : own;
    return names.flatMap((name) => this.slots.get(name).files.map((file) => [name, file]));
  }

  // Sends the form of `step` to `action`, and resolves to whether a result came of it.
  async run(step, action = step) {
    this.cancel();
    const form = this.form(step);
    const output = this.outputOf(step);
    const controller = new AbortController();
    const files = this.#filesOf(form);
    const fields = Object.fromEntries(new FormData(form));
    this.#running = { controller, output };
    this.link.ariaBusy = "true";
    this.#clearAfter(form);
    output.start(files.length ? "Loading" : "Starting");
    let state = "failed";
    try {
      for await (const event of job(`${this.name}/${action}`, fields, files, controller.signal)) {
        controller.signal.throwIfAborted();
        if (event.kind === "file") this.#receive(event, output);
        else output[event.kind](event);
        if (event.kind !== "progress") state = event.kind === "error" ? "failed" : "done";
      }
    } catch (error) {
      if (!controller.signal.aborted) output.error({ text: error.message });
      state = "failed";
    }
    if (controller.signal.aborted) return false;
    this.#running = null;
    this.link.ariaBusy = "false";
    output.finish(state);
    return state === "done" && (!form.dataset.then || this.run(form.dataset.then));
  }

  #receive({ label, name, slot, content = "" }, output) {
    // With this type, a browser saves the file and never shows it as a page of ours.
    const file = new File([content], name, { type: "application/octet-stream" });
    output.offer(label, file);
    if (slot) this.slots.get(slot).set([file], true);
  }
}
