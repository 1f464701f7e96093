// A script's `plantTime`: the wall-clock time at the write's site, or in any named time zone.

/** @import { Host } from "./http.js" */

/** @param {Host} host */
export default ({ call, refuse }) => {
  /**
   * @param {Date | number | string} [instant]
   * @param {string} [timeZone]
   */
  function plantTime(instant = Date.now(), timeZone = undefined) {
    // `Date` would read text that has no offset as UTC, which is not what its author means.
    const isInstant =
      typeof instant === "string" ? /:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)$/.test(instant) : instant !== null;
    const milliseconds = isInstant ? new Date(instant).getTime() : Number.NaN;
    if (Number.isNaN(milliseconds)) {
      refuse(
        new RangeError("plantTime: give a valid Date, or a time that ends in Z or an offset"),
        plantTime,
      );
    }
    const zone = timeZone ?? call("plantTime.zone", {}, plantTime, "plantTime");
    return call("plantTime", { epoch_ms: milliseconds, zone }, plantTime);
  }

  /**
   * @param {string} text
   * @param {string} [timeZone]
   */
  function toDate(text, timeZone = undefined) {
    const zone = timeZone ?? call("plantTime.zone", {}, toDate, "plantTime.toDate");
    return new Date(call("plantTime.toDate", { text, zone }, toDate));
  }

  return { plantTime: Object.assign(plantTime, { toDate }) };
};
