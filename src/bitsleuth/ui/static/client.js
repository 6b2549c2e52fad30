// Talking to the server. uploads.py and wire.py describe the two directions.
import { printable } from "./dom.js";

const GONE = "The workbench does not answer. If it was stopped, start it and open its new link.";

export const about = fetch("api/about").then((response) => response.json());

async function* messages(stream) {
  const reader = stream.getReader();
  let pending = new Uint8Array();
  async function take(length) {
    const bytes = new Uint8Array(length);
    for (let filled = 0; filled < length; ) {
      if (!pending.length) pending = (await reader.read()).value;
      if (!pending) throw new Error(GONE);
      const piece = pending.subarray(0, length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
      pending = pending.subarray(piece.length);
    }
    return bytes;
  }
  for (let length; (length = new DataView((await take(4)).buffer).getUint32(0)); ) {
    yield await take(length);
  }
  // The answer closes once the server has taken its worker back and removed the uploads.
  await reader.read();
}

// Runs one job and yields its events. `files` holds pairs of a slot and a File.
export async function* job(path, fields = {}, files = [], signal = undefined) {
  const { maxUploadBytes, tooLarge } = await about;
  if (files.reduce((sum, [, file]) => sum + file.size, 0) > maxUploadBytes) throw new Error(tooLarge);
  const listed = files.map(([slot, { name, size }]) => ({ slot, name, size }));
  const head = JSON.stringify({ fields, files: listed });
  const body = new Blob([head, "\n", ...files.map(([, file]) => file)]);
  try {
    const response = await fetch(`api/${path}`, { method: "POST", body, signal });
    if (!response.ok) throw new Error(await response.text());
    const incoming = messages(response.body);
    for await (const message of incoming) {
      const event = JSON.parse(new TextDecoder().decode(message));
      if (event.has_content) event.content = (await incoming.next()).value;
      yield event;
    }
  } catch (error) {
    if (!(error instanceof TypeError)) throw error;
    // The browser reports a file that it cannot read as a failure of the network.
    for (const [, file] of files) {
      await file.slice(0, 1).arrayBuffer().catch(() => {
        throw new Error(`${printable(file.name)}: is a folder, or has changed; choose it again`);
      });
    }
    throw new Error(GONE);
  }
}
