// What a page does when its session ends. It reloads, except on a shared tablet, which locks in place,
// and on a page that holds a draft.

export const session = {
  /** While it is set, the page's own scripts are cut off from the APIs. */
  locked: false,
  onEnd: () => location.reload(),
  /**
   * Gives nothing if there is no draft. Otherwise it resolves to whether the same person is signed in again.
   * @type {(wasChangeRefused: boolean) => Promise<boolean> | undefined}
   */
  keepDraft: () => undefined,
};
