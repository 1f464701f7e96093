// Runs first in every fresh context. It defines what scripts can call, and gives worker.py `step`.
// The script can tamper with all of this, so every limit is kept outside, by hook-runner.
(() => {
  const { tell, ask, Error, String } = globalThis;
  const { parse, stringify } = JSON;
  const { entries } = Object;
  delete globalThis.tell;
  delete globalThis.ask;

  // JSON would make `{}` of an error that is given as a reason or logged inside an object.
  const errorsAsText = (key, value) => (key && value instanceof Error ? String(value) : value);

  // Postgres can store neither NUL nor half of a surrogate pair, which slicing an emoji leaves.
  const json = (value) =>
    stringify(value, errorsAsText)?.replace(/\\\\|\\u0000|\\ud[89a-f]../g, (found) =>
      found.length > 2 ? "\ufffd" : found,
    );

  const show = (value) => {
    if (typeof value !== "object" || value instanceof Error) return String(value);
    try {
      return stringify(value, errorsAsText);
    } catch {
      return "[object]";
    }
  };

  const refuse = (message, called) => {
    const refusal = new Error(message);
    Error.captureStackTrace(refusal, called); // so that it names the script's line, not one of these
    throw refusal;
  };

  const hostCall = (name, shape, finish = (value) => value) =>
    function called(...given) {
      const { value, error } = parse(ask(json({ name, fields: shape(...given) })));
      return error === undefined ? finish(value) : refuse(`${name}: ${error}`, called);
    };

  globalThis.console = {};
  for (const level of ["debug", "log", "info", "warn", "error"]) {
    globalThis.console[level] = (...values) => void tell(json({ level, text: values.map(show).join(" ") }));
  }

  globalThis.secrets = { get: hostCall("secrets.get", (name) => ({ name })) };

  globalThis.email = {
    sendWithTemplate: hostCall("email.sendWithTemplate", (template, data, options) => ({ ...options, template, data })),
  };

  globalThis.http = {};
  for (const method of ["get", "delete", "post", "put", "patch"]) {
    globalThis.http[method] = hostCall(
      "http",
      method[0] === "p"
        ? (url, body, options) => ({ ...options, method, url, body })
        : (url, options) => ({ ...options, method, url }),
      (reply) => ({
        ...reply,
        json: function called() {
          try {
            return parse(reply.body);
          } catch {
            refuse(`http: the answer (status ${reply.status}) is not JSON`, called);
          }
        },
      }),
    );
  }

  let ending = () => ({ error: "main returned a promise that nothing can settle" });

  // JSON would make null of these, which means "go ahead", or in a patch "erase it".
  const isBadNumber = (value) => typeof value === "number" && value - value !== 0;

  const returned = (value) => {
    try {
      if (isBadNumber(value)) return { unreadable: "a number, not an object" };
      for (const [name, member] of entries((!value?.veto && value?.patch) || {})) {
        if (isBadNumber(member)) return { unreadable: `a patch whose ${name} is ${member}` };
      }
      const output = value === undefined ? "null" : json(value);
      return output ? { output: parse(output) } : { unreadable: `a ${typeof value}` };
    } catch (error) {
      return { unreadable: `a value with no JSON form (${error.message})` };
    }
  };

  const start = async (context) => {
    let value;
    const succeeded = () => returned(value);
    const failed = () => ({ thrown: `${show(value)}\n${value?.stack}` });
    try {
      if (typeof main !== "function") throw "main is not a function";
      value = await main(parse(context));
      ending = succeeded;
    } catch (error) {
      value = error;
      ending = failed;
    }
  };

  return (step, text) => {
    if (step === "start") start(text);
    else return json(step === "threw" ? { thrown: text } : ending());
  };
})();
