// Names reach the page only as textContent and fillText.

export function byId<Found extends HTMLElement = HTMLElement>(id: string): Found {
  return document.getElementById(id) as Found;
}

export function element(tag: string, className: string, ...children: (Node|string)[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}
