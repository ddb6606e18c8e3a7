import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId } from 'preact/hooks';
import { useCap } from './capped.tsx';

interface Props {
  title: string;
  /** This stands beside the title. */
  aside?: ComponentChildren;
  children: ComponentChildren;
}

/** A whole page. Its title names the tab too, and so the entry in the browser's history. */
export function Page({ title, aside, children }: Props): VNode {
  useEffect(() => {
    document.title = `${title} · kubedoh`;
  }, [title]);
  return (
    <>
      <div class="heading">
        <h1>{title}</h1>
        {aside}
      </div>
      {children}
    </>
  );
}

/** A panel of a page. Screen readers list those that have a title. */
export function Section({ title, aside, children }: Partial<Props>): VNode {
  const id = useId();
  return (
    <section aria-labelledby={title && id}>
      {title && (
        <div class="heading">
          <h2 id={id}>{title}</h2>
          {aside}
        </div>
      )}
      {children}
    </section>
  );
}

interface TableProps {
  titles: string[];
  rows: ComponentChildren[][];
  /** If this is set, the rows past it are only counted, until the count is clicked. */
  most?: number;
}

/** On a narrow screen each row becomes a block, and each cell shows its column's title. */
export function Table({ titles, rows, most }: TableProps): VNode {
  const { shown, toggle } = useCap(rows, most ?? rows.length);
  return (
    <>
      <div class="scroller">
        <table class="rows">
          <thead>
            <tr>
              {titles.map((title) => (
                <th scope="col">{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr>
                {row.map((cell, at) => (
                  <td data-title={titles[at]}>
                    <div class={typeof cell === 'string' ? 'text' : undefined}>{cell}</div>
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {toggle}
    </>
  );
}

export type Tone = 'good' | 'warn' | 'bad' | 'plain';

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** A list of named facts. Those with no value are left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
