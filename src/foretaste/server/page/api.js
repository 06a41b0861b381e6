// Requests to the server. The token stays in memory, so closing the page forgets it.

let token = "";

export function useToken(text) {
  token = text.trim();
}

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export async function ask(route, question, signal) {
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const sending = question ? { method: "POST", body: JSON.stringify(question) } : {};
  const response = await fetch(`v1/${route}`, { headers, signal, ...sending });
  const reply = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Refusal(response.status, reply.detail);
  return reply;
}

// Wraps a task so that starting it again cancels the run before, whose answer would be stale.
export function latestOnly(task) {
  let running;
  return () => {
    running?.abort();
    running = new AbortController();
    return task(running.signal);
  };
}
