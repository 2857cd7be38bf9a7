// The place in the page is in the address's fragment, so that it can be linked to.

/** A place is `{ inbox }`, `{ graph }`, or `{ thread }` with perhaps a `step`. */
export function here() {
  const { step, ...place } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return { ...place, step: /^\d+$/.test(step) ? Number(step) : undefined };
}

export const query = (values) =>
  new URLSearchParams(Object.entries(values).filter(([, value]) => value !== undefined));

export const link = (place) => `#${query(place)}`;

export function go(place) {
  location.hash = link(place);
}
