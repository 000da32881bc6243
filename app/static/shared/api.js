// Calls the tokcast server, without cookies or a referrer.

const TIMEOUT_MS = 30_000;

/** `problems` is the server's list of {field, message, suggestions}; it is empty when the fault is not the input's. */
export class ApiError extends Error {
  constructor(message, problems = []) {
    super(message);
    this.problems = problems;
  }
}

/**
 * `call(route, fields, body)` for the server at `base`. With a body it is a POST. Aborting `signal` cancels it.
 * With a `format` among the fields, the reply is its text.
 */
export function client(base, signal) {
  return async (route, fields = {}, body = undefined) => {
    const url = new URL(route, base);
    url.search = new URLSearchParams(fields);
    const timeout = AbortSignal.timeout(TIMEOUT_MS);
    const json = body?.constructor === Object;
    let response, reply;
    try {
      response = await fetch(url, {
        method: body ? "POST" : "GET",
        body: json ? JSON.stringify(body) : body,
        headers: json ? { "Content-Type": "application/json" } : {},
        credentials: "omit",
        referrerPolicy: "no-referrer",
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      reply = await (response.ok && fields.format ? response.text() : response.json());
    } catch {
      throw new ApiError(
        timeout.aborted ? "The server took too long to answer." : "The server could not be reached.",
      );
    }
    if (response.ok) return reply;
    const message = reply.detail ?? `The server answered with status ${response.status}.`;
    if (response.status >= 500 || response.status === 429) throw new ApiError(message);
    throw new ApiError(message, reply.errors?.length ? reply.errors : [{ field: "", message }]);
  };
}
