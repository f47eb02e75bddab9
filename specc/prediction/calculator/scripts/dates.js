// The graph takes a date as its days since 1970. Only ISO dates are read, since no order need be guessed in them.

const DAY = 86_400_000;

/** With the time of day, unless that is midnight. @param {number} days */
function dateText(days) {
  const moment = new Date(Math.round((days * DAY) / 1000) * 1000);
  if (Number.isNaN(moment.getTime())) return "no value";
  return moment
    .toISOString()
    .replace(/(T00:00:00)?\.000Z$/, "")
    .replace("T", " ");
}

/** @type {(text: string, input: Input) => Reading} */
function readDate(text, { whole }) {
  const [, day, time = "00:00"] =
    text.match(/^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d(?::\d\d(?:\.0+)?)?))?$/) ?? [];
  const value = Date.parse(`${day}T${time}Z`) / DAY;
  // JavaScript takes 30 February for a day in March.
  if (!day || !dateText(value).startsWith(day))
    return { value: null, error: "Write a date like 2024-12-31." };
  return whole && value % 1 ? { value: null, error: "Write the date without a time." } : { value };
}
