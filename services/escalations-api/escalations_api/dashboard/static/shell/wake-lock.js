// Keeps a tablet's screen on. One that sleeps shows no jam, and sounds none.

/** @type {Promise<WakeLockSentinel | undefined> | undefined} */
let lock;

async function request() {
  const sentinel = await navigator.wakeLock?.request().catch(() => undefined);
  if (sentinel) sentinel.onrelease = () => (lock = undefined);
  else lock = undefined;
  return sentinel;
}

/** A browser takes the lock from a hidden page, and Safari may give it only during a touch. */
export function keepAwake() {
  const hold = () => {
    if (!document.hidden) lock ??= request();
  };
  for (const type of ["click", "visibilitychange"]) document.addEventListener(type, hold, true);
  hold();
}
