// Where a step shows its progress, its errors, its results and the files that it offers.
import { element } from "./dom.js";

const ENTRIES = "tbody tr, dd.verbatim";

function filterBox(body, title) {
  const sections = body.querySelectorAll("section");
  const entries = [...(sections.length > 1 ? sections : body.querySelectorAll(ENTRIES))];
  const texts = entries.map((entry) => entry.textContent.toLowerCase());
  const count = element("span", { role: "status" });
  const box = element("input", { type: "search", placeholder: "Filter", ariaLabel: `Filter ${title}` });
  box.oninput = () => {
    const words = box.value.toLowerCase().split(/\s+/);
    entries.forEach((entry, at) => (entry.hidden = !words.every((word) => texts[at].includes(word))));
    const nShown = entries.filter((entry) => !entry.hidden).length;
    count.textContent = box.value && `${nShown} of ${entries.length}`;
  };
  return entries.length > 1 ? element("div", { className: "filter" }, count, box) : "";
}

export class Output {
  #text = element("span", { role: "status" });
  #clock = element("span", { className: "clock" });
  #bar = element("progress", { ariaLabel: "Progress" });
  #saves = element("div", { className: "saves" });
  #parts = element("div", { className: "parts" });
  #ticker;
  #started;

  constructor(root, onCancel) {
    this.root = root;
    const cancel = element("button", { className: "cancel", onclick: onCancel }, "Cancel");
    const status = [this.#text, this.#clock, this.#bar, cancel, this.#saves];
    root.append(element("div", { className: "status" }, ...status), this.#parts);
    this.clear();
  }

  clear() {
    clearInterval(this.#ticker);
    for (const link of this.#saves.children) URL.revokeObjectURL(link.href);
    for (const each of [this.#saves, this.#parts, this.#text, this.#clock]) each.replaceChildren();
    this.root.dataset.state = "empty";
  }

  start(text) {
    this.clear();
    this.root.dataset.state = "running";
    this.#started = performance.now();
    this.#ticker = setInterval(() => this.#tick(), 100);
    this.progress({ text, share: null });
  }

  #tick() {
    const taken = performance.now() - this.#started;
    this.#clock.textContent = taken < 1000 ? `${taken.toFixed()} ms` : `${(taken / 1000).toFixed(1)} s`;
  }

  // `state` is done, failed or cancelled.
  finish(state) {
    clearInterval(this.#ticker);
    this.#tick();
    this.#text.textContent = { done: "Done in", failed: "Stopped after", cancelled: "Cancelled after" }[state];
    this.root.dataset.state = state;
  }

  progress({ text, share }) {
    this.#text.textContent = text;
    if (share === null) this.#bar.removeAttribute("value");
    else this.#bar.value = share;
  }

  error({ text }) {
    if (this.root.dataset.state === "empty") this.root.dataset.state = "failed";
    this.#parts.append(element("p", { className: "error", role: "alert" }, text));
  }

  part({ title, note, html, is_long: isLong }) {
    // The only markup that enters the page. The renderer has escaped every piece of text in it.
    const body = element("div", { className: "body", innerHTML: html });
    if (isLong) Object.assign(body, { className: "body long", tabIndex: 0, role: "group", ariaLabel: title });
    const head = element("header", {}, title && element("h3", {}, title), note && element("p", {}, note));
    if (isLong) head.append(filterBox(body, title));
    this.#parts.append(element("div", { className: "part" }, title || note || isLong ? head : "", body));
  }

  offer(label, file) {
    this.#saves.append(element("a", { href: URL.createObjectURL(file), download: file.name }, `Save ${label}`));
  }
}
