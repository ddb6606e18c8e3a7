export type Child = Node | string | number | null | undefined | false;

/** Makes an element. Strings become text nodes, so nothing from a cluster can ever be markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...nodes(children));
  return element;
}

function nodes(children: Child[]): (Node | string)[] {
  return children.flatMap((child) => (child instanceof Node ? child : child || child === 0 ? String(child) : []));
}

export function field(label: string, control: HTMLElement, className = ''): HTMLElement {
  control.id = `field-${label.toLowerCase().replace(/\W+/g, '-')}`;
  return h('div', { className: `field ${className}` }, h('label', { htmlFor: control.id }, label), control);
}

export function select(options: [value: string, text: string][]): HTMLSelectElement {
  return h('select', {}, ...options.map(([value, text]) => h('option', { value }, text)));
}

/** On a narrow screen each row becomes a block, and each cell shows its column's title. */
export function table(titles: string[], rows: Child[][]): HTMLElement {
  const cell = (child: Child, at: number): HTMLElement => {
    const element = h('td', {}, child);
    element.dataset.title = titles[at];
    return element;
  };
  const head = h('thead', {}, h('tr', {}, ...titles.map((title) => h('th', { scope: 'col' }, title))));
  return h('table', {}, head, h('tbody', {}, ...rows.map((row) => h('tr', {}, ...row.map(cell)))));
}

export function badge(text: string, tone: 'good' | 'warn' | 'bad' | 'plain'): HTMLElement {
  return h('span', { className: `badge ${tone}` }, text);
}

export function section(id: string, title: string, ...children: Child[]): HTMLElement {
  return h('section', { id }, h('h2', {}, title), ...children);
}

/** A part of the page that shows the latest of the loads given to it, or its error. */
export function outlet(): { element: HTMLElement; show(load: () => Promise<Child[]>): Promise<void> } {
  const element = h('div');
  let latest = 0;
  async function show(load: () => Promise<Child[]>): Promise<void> {
    const turn = ++latest;
    element.ariaBusy = 'true';
    const children = await load().catch((error: Error) => [
      h('p', { className: 'error', role: 'alert' }, error.message),
    ]);
    if (turn !== latest) return;
    element.replaceChildren(...nodes(children));
    element.ariaBusy = 'false';
  }
  return { element, show };
}

export function onSubmit(form: HTMLFormElement, action: () => void): HTMLFormElement {
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    action();
  });
  return form;
}
