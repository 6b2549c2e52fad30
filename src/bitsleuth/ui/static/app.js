// Navigation, the keyboard, and files that are dropped or pasted.
import { about, job } from "./client.js";
import { element } from "./dom.js";
import { runExample } from "./examples.js";
import { Page } from "./page.js";

const pages = [...document.querySelectorAll("[data-page]")].map((root) => new Page(root));
let current;
let targetsLoaded;

async function loadTargets(page) {
  const form = page.form("target");
  let targets = [];
  try {
    for await (const event of job("audit/targets")) {
      if (event.kind === "error") throw new Error(event.text);
      targets = event.targets ?? targets;
    }
  } catch (error) {
    targetsLoaded = undefined;
    return page.outputOf("target").error({ text: error.message });
  }
  form.elements.target.append(...targets.map(({ name }) => element("option", {}, name)));
  form.onchange = () => {
    const { summary, setting } = targets[form.elements.target.selectedIndex];
    document.getElementById("target-summary").textContent = summary;
    for (const label of form.querySelectorAll("[data-setting]")) {
      label.hidden = label.control.disabled = label.dataset.setting !== setting;
    }
  };
  form.onchange();
}

function navigate() {
  current = pages.find((page) => `#${page.name}` === location.hash) ?? pages[0];
  for (const page of pages) {
    page.root.hidden = page !== current;
    page.link.ariaCurrent = page === current ? "page" : null;
  }
  document.title = `${current.link.textContent} · bitsleuth`;
  if (current.name === "audit") targetsLoaded ??= loadTargets(current);
}

// The slot under the pointer, else the first of that form, else the first of the page.
function slotAt(target) {
  const root = target.closest?.("[data-slot]") ?? target.closest?.("form")?.querySelector("[data-slot]");
  return current.slots.get((root ?? current.root.querySelector("[data-slot]")).dataset.slot);
}

function highlight(chosen) {
  for (const slot of current.slots.values()) slot.root.classList.toggle("over", slot === chosen);
}

const isTyping = (event) => event.target.matches?.("input:not([type=file]), textarea, select");

addEventListener("hashchange", () => {
  navigate();
  scrollTo(0, 0);
});
addEventListener("keydown", (event) => {
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
  if (event.key === "Escape") current.cancel();
  else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form) {
    event.preventDefault();
    event.target.form.requestSubmit();
  } else if (isPlain && !isTyping(event)) pages[event.key - 1]?.link.click();
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  highlight(slotAt(event.target));
});
addEventListener("dragleave", () => highlight());
addEventListener("drop", (event) => {
  highlight();
  if (!event.dataTransfer.files.length) return;
  event.preventDefault();
  slotAt(event.target).give([...event.dataTransfer.files]);
});
addEventListener("paste", (event) => {
  const slot = slotAt(event.target);
  const text = event.clipboardData.getData("text");
  if (event.clipboardData.files.length && !(text && isTyping(event))) {
    event.preventDefault();
    slot.give([...event.clipboardData.files]);
  } else if (text && slot.area && !isTyping(event)) {
    slot.set(text);
    slot.onGiven();
  }
});
for (const button of document.querySelectorAll("[data-example]")) {
  button.onclick = async () => {
    const page = current;
    if (page.name === "audit") await targetsLoaded;
    runExample(page, button.dataset.example);
  };
}

navigate();
document.getElementById("version").textContent = `· ${(await about).version}`;
