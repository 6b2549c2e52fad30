// Each example fills the page's forms as a user would, and then runs its steps in turn.
const EXAMPLES = {
  layers: { texts: { bytes: "layered.txt" }, steps: { examine: {} } },
  cryptogram: { texts: { bytes: "cryptogram.txt" }, steps: { examine: {} } },
  firmware: { files: { bytes: "firmware.img" }, steps: { examine: {} } },
  capture: { files: { captures: "office.pcap", signatures: "signatures.ndb" }, steps: { examine: {} } },
  gsw: { steps: { target: { target: "gsw-no-mod-q" } } },
  speck: { steps: { target: { target: "speck", rounds: 5 } } },
  sample: { files: { sample: "randu.bin" }, steps: { sample: {} } },
  logs: {
    files: { "training logs": "tuesday.log.gz", logs: "wednesday.log.gz" },
    steps: { train: {}, score: {} },
  },
  signatures: {
    texts: { signatures: "signatures.txt" },
    steps: { create: {}, train: { near: 4 }, test: { stream: "0 3 0 0 7 1 0 12 0 5 0", changed: 6 } },
  },
};

export async function runExample(page, name) {
  const { texts = {}, files = {}, steps } = EXAMPLES[name];
  const output = page.outputOf(Object.keys(steps)[0]);
  page.cancel();
  output.clear();
  for (const step of Object.keys(steps)) page.form(step).reset();
  for (const slot of page.slots.values()) slot.set([]);
  try {
    for (const [slot, file] of Object.entries({ ...texts, ...files })) {
      const content = await (await fetch(`examples/${file}`)).blob();
      page.slots.get(slot).set(slot in texts ? await content.text() : [new File([content], file)]);
    }
  } catch {
    return output.error({ text: "The example did not load. Is the workbench still running?" });
  }
  for (const [step, values] of Object.entries(steps)) {
    const form = page.form(step);
    for (const [field, value] of Object.entries(values)) form.elements[field].value = value;
    form.dispatchEvent(new Event("change"));
    if (!(await page.run(step))) return;
    if (page.root.querySelector(".step") !== form.closest(".step")) {
      form.closest(".step").scrollIntoView({ block: "start" });
    }
  }
}
