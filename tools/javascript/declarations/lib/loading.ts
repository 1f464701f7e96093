// Types lib/loading.js, so that an answer keeps its type on the way from `load` to `draw`.

import type { Child } from "./dom.js";

export declare function keepLoading(
  element: Element,
  load: (isCurrent: () => boolean) => unknown,
  everyMs?: number,
): { refresh(): Promise<void>; trouble: HTMLElement };

export declare function view<Data>(
  load: () => Data | Promise<Data>,
  draw: (data: Data) => Child,
  options?: { everyMs?: number },
): HTMLElement & { refresh(): Promise<void> };
