// Talking to the server. Paths are relative, so each carries the token that is in the page's address.

const GONE = "vacsim explore no longer answers here. Start it again, and add the part of this address after # to the new one.";
const TOO_LARGE = "The changes are longer than 512 kB. Give a migration of that size to vacsim compare.";

function lost(error) {
  throw error.name === "AbortError" ? error : new Error(GONE);
}

async function request(path, options) {
  const response = await fetch(path, options).catch(lost);
  // A server that was started again on this port has another token.
  if (!response.ok) throw new Error({ 403: GONE, 413: TOO_LARGE }[response.status] ?? (await response.text()).trim());
  return response;
}

export const get = async (path) => (await request(path)).json().catch(lost);

/** Starts a job, and yields its events until it ends or `signal` cancels it. */
export async function* job(path, changes, signal) {
  const body = JSON.stringify([...changes].map(([control, value]) => ({ control, value })));
  const response = await request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(lost);
  let pending = "";
  for (let chunk = await read(); !chunk.done; chunk = await read()) {
    const lines = (pending + chunk.value).split("\n");
    pending = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      signal.throwIfAborted();
      if (event.event === "failed") throw new Error(event.message);
      if (event.event === "done") return;
      yield event;
    }
  }
  throw new Error("The run ended without a result. The terminal of vacsim explore may say why.");
}
