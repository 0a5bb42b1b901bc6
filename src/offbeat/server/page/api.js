// Requests to the service, with the key that this tab was given.

const SECONDS_TO_ANSWER = 15;

export const key = {
  get: () => sessionStorage.getItem("key") ?? "",
  set: (given) => sessionStorage.setItem("key", given.replace(/\p{Cc}/gu, "").trim()),
};

/** A failed request. `status` is 0 if no answer came. */
export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get passing() {
    return this.status !== 400;
  }
}

/** GET a path, or POST a `body` to it. */
export async function ask(path, { body, signal } = {}) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(key.get())); // a header holds no wider letters
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), SECONDS_TO_ANSWER * 1000);
  let response, answer;
  try {
    response = await fetch(path, {
      headers: { "content-type": "application/json", ...(bytes && { authorization: `Bearer ${bytes}` }) },
      signal: AbortSignal.any([timeout.signal, signal].filter(Boolean)),
      cache: "no-store",
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    answer = await response.json();
  } catch {
    throw new Failure(timeout.signal.aborted ? "The service is taking too long." : "The service does not answer.");
  } finally {
    clearTimeout(timer);
  }
  if (!response.ok) throw new Failure(answer.error, response.status);
  return answer;
}

export function lookUp(path, parameters, signal) {
  return ask(`${path}?${new URLSearchParams(parameters)}`, { signal });
}
