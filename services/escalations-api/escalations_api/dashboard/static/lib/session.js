// What a page does when its session ends. It reloads, except on a shared tablet, which locks in place.

/** While `locked` is set, the page's own scripts are cut off from the APIs. */
export const session = { locked: false, onEnd: () => location.reload() };
