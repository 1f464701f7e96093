// Runs first in every fresh context. It defines what scripts can call, and gives worker.py `step`.
// The script can tamper with all of this, so every limit is kept outside, by hook-runner.
(() => {
  const { tell, ask, readLibrary, Error, Function, String } = globalThis;
  const { parse, stringify } = JSON;
  const { defineProperty, entries } = Object;
  delete globalThis.tell;
  delete globalThis.ask;
  delete globalThis.readLibrary;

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

  // `called` is the function that the script called, so that the error names the script's line.
  const refuse = (error, called) => {
    Error.captureStackTrace(error, called);
    throw error;
  };

  const call = (name, fields, called, label = name) => {
    const { value, error, details } = parse(ask(json({ name, fields })));
    return error === undefined ? value : refuse(Object.assign(new Error(`${label}: ${error}`), details), called);
  };

  const hostCall = (name, shape) =>
    function called(...given) {
      return call(name, shape(...given), called);
    };

  // The files in library/ are compiled on first use, so that a run pays only for those that it needs.
  const loaded = {};
  const load = (file) =>
    (loaded[file] ??= Function(readLibrary(file).replace("export default", "return"))()({ call, refuse }));

  const lazily = (file, owner, name, key = name) => {
    const set = (value) => defineProperty(owner, name, { value, writable: true, configurable: true });
    const onSet = function (value) {
      defineProperty(this ?? owner, name, { value, writable: true, enumerable: true, configurable: true });
    };
    defineProperty(owner, name, { configurable: true, get: () => set(load(file)[key])[name], set: onSet });
  };

  lazily("http.js", globalThis, "http");
  lazily("crypto.js", globalThis, "crypto");
  lazily("plant-time.js", globalThis, "plantTime");
  for (const name of ["URL", "URLSearchParams"]) lazily("url.js", globalThis, name);

  // QuickJS has these, but ignores their locale and options.
  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    lazily("locales.js", Date.prototype, name);
  }
  for (const name of ["localeCompare", "toLocaleLowerCase", "toLocaleUpperCase"]) {
    lazily("locales.js", String.prototype, name);
  }
  for (const type of [Number, BigInt]) lazily("locales.js", type.prototype, "toLocaleString", "number");
  for (const type of [Array, Object.getPrototypeOf(Int8Array)]) {
    lazily("locales.js", type.prototype, "toLocaleString", "list");
  }

  globalThis.console = {};
  for (const level of ["debug", "log", "info", "warn", "error"]) {
    globalThis.console[level] = (...values) => void tell(json({ level, text: values.map(show).join(" ") }));
  }

  globalThis.secrets = { get: hostCall("secrets.get", (name) => ({ name })) };

  globalThis.email = {
    sendWithTemplate: hostCall("email.sendWithTemplate", (template, data, options) => ({ ...options, template, data })),
  };

  let ending;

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

  const start = async (context, name) => {
    ending = () => ({ error: `${name} returned a promise that nothing can settle` });
    let value;
    const succeeded = () => returned(value);
    const failed = () => ({ thrown: `${show(value)}\n${value?.stack}` });
    try {
      const declared = {
        main: () => typeof main === "function" && main,
        book: () => typeof book === "function" && book,
        find: () => typeof find === "function" && find,
        check: () => typeof check === "function" && check,
      }[name]();
      if (!declared) throw `${name} is not a function`;
      value = await declared(parse(context));
      ending = succeeded;
    } catch (error) {
      value = error;
      ending = failed;
    }
  };

  return (step, text, name) => {
    if (step === "start") start(text, name);
    else return json(step === "threw" ? { thrown: text } : ending());
  };
})();
