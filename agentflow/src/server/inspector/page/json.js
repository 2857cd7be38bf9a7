// JSON that keeps the integers which a JavaScript number would round, such as most 64-bit ids.

function keepDigits(_key, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && context ? JSON.rawJSON(context.source) : value;
}

export const parse = (text) => JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);

/** Reads what the user typed as `what`. */
export function parseTyped(what, text) {
  try {
    return JSON.parse(text, keepDigits);
  } catch (error) {
    throw new Error(`${what} is not JSON (text needs "quotes"): ${error.message}`);
  }
}

export function kindOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "list";
  return JSON.isRawJSON?.(value) ? "number" : typeof value;
}

export const same = (one, other) => one === other || JSON.stringify(one) === JSON.stringify(other);
