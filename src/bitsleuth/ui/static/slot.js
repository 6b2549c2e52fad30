// A place for files, and perhaps for typed text. Whichever was given last is what counts.
import { element, printable, size } from "./dom.js";

const MAX_CHIPS = 6;

export class Slot {
  #files = [];
  #chips = element("ul", { className: "chips" });
  // Whether an earlier step made the file, which goes stale when that step runs again.
  isMade = false;

  constructor(root, onGiven) {
    const { slot, label, rows, hint = "", multiple } = root.dataset;
    Object.assign(this, { root, onGiven, name: slot, takesMany: multiple !== undefined });
    const picker = element("input", { type: "file", multiple: this.takesMany, ariaLabel: label });
    const prompt = `${rows ? "Or drop" : "Drop"} ${this.takesMany ? "files" : "a file"}, or `;
    picker.onchange = () => {
      this.give([...picker.files]);
      picker.value = "";
    };
    root.append(element("span", { className: "caption" }, label));
    if (rows) {
      this.area = element("textarea", { rows, placeholder: hint, spellcheck: false, ariaLabel: label });
      this.area.oninput = (event) => {
        this.#show([]);
        if (event.inputType === "insertFromPaste") onGiven();
      };
      root.append(this.area);
    }
    root.append(element("label", { className: "drop" }, prompt, element("u", {}, "browse"), picker));
    root.append(this.#chips);
  }

  get files() {
    return this.area?.value ? [new File([this.area.value], "pasted text")] : this.#files;
  }

  // Takes a list of files, or text.
  set(content, isMade = false) {
    const isText = typeof content === "string";
    if (this.area) this.area.value = isText ? content : "";
    this.#show(isText ? [] : content);
    this.isMade = isMade;
  }

  give(files) {
    if (!files.length) return;
    const fits = this.takesMany || files.length === 1;
    if (fits) this.set(files);
    this.onGiven(fits ? undefined : `${this.name}: takes one file at a time; Triage takes many`);
  }

  #show(files) {
    this.#files = files;
    this.root.classList.toggle("filled", files.length > 0);
    const chips = files.slice(0, MAX_CHIPS).map((file) => {
      const name = printable(file.name);
      const remove = element("button", { type: "button", ariaLabel: `Remove ${name}` }, "×");
      remove.onclick = () => {
        this.#show(files.filter((other) => other !== file));
        this.root.querySelector("input").focus();
      };
      return element("li", {}, element("bdi", {}, name), element("small", {}, size(file.size)), remove);
    });
    const nMore = files.length - chips.length;
    this.#chips.replaceChildren(...chips, ...(nMore ? [element("li", {}, `and ${nMore} more`)] : []));
  }
}
