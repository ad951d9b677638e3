// Requests to the server. Addresses are relative, so they carry the token of the page's own address.

// An error whose message is a sentence for the user. It is shown, and is no fault of the page.
export class Refusal extends Error {}

export class RequestFailed extends Refusal {
  // `status` is 0 where no answer came. `answer` is the server's JSON, if it sent any.
  constructor(status, answer) {
    super(answer.error ?? (status ? `The server answered with error ${status}.` : "The server does not answer."));
    Object.assign(this, { status, answer });
    this.serverIsGone = status === 0 || status === 403; // a restarted server refuses the old token
  }
}

async function request(path, options) {
  let response;
  try {
    response = await fetch(`api/${path}`, options);
    if (response.ok) return await response.json();
  } catch {
    throw new RequestFailed(0, {});
  }
  throw new RequestFailed(response.status, await response.json().catch(() => ({})));
}

export function get(path, query, signal) {
  return request(query ? `${path}?${new URLSearchParams(query)}` : path, { signal });
}

export function send(method, path, body = {}, signal = undefined) {
  return request(path, { method, signal, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
}

// For `.catch` on a request that is made again anyway, while the poll of the status reports a lost server.
export function ignoreFailure(error) {
  if (!(error instanceof RequestFailed)) throw error;
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// Returns a function that runs the tasks given to it one after another.
export function taskQueue() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}
