// Requests to the server.

import { stored } from "./storage.js";

const PATIENCE_MS = 30_000;

export const token = stored("sessionStorage", "token", ""); // closing the tab forgets it
export const model = {}; // the reply of /v1/model, once the page has started

// The server understood and said no, so asking again would not help.
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export async function ask(route, question, signal) {
  const headers = { "Content-Type": "application/json" };
  if (token.get()) headers.Authorization = `Bearer ${token.get()}`;
  const response = await fetch(`v1/${route}`, {
    headers,
    signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]),
    ...(question && { method: "POST", body: toJSON(new Map(Object.entries(question))) }),
  });
  const reply = await response.json();
  signal.throwIfAborted();
  if (response.ok) return reply;
  const mayPass = response.status >= 500 || [408, 429].includes(response.status);
  throw mayPass ? new Error(reply.detail) : new Refusal(response.status, reply.detail);
}

// For a question to which "the model cannot say" is an answer.
export function orNull(asking) {
  return asking.catch((error) => (error.status === 422 ? null : Promise.reject(error)));
}

// A Map keeps its order. An object would sort ids that look like numbers, and ratings go latest last.
function toJSON(value) {
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${[...value].map(([key, each]) => `${JSON.stringify(key)}:${toJSON(each)}`)}}`;
}
