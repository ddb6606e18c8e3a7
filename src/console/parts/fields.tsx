import type { ComponentChildren, VNode } from 'preact';
import { useId } from 'preact/hooks';
import { useClientInfo } from '../session.ts';

export function Form({ onSubmit, children }: { onSubmit?: () => void; children: ComponentChildren }): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit?.();
  };
  return <form onSubmit={submit}>{children}</form>;
}

interface FieldProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

interface TextProps extends FieldProps {
  type?: 'text' | 'search' | 'password';
  placeholder?: string;
  required?: boolean;
  maxLength?: number;
}

export function TextField({ label, onChange, type = 'text', ...attributes }: TextProps): VNode {
  const id = useId();
  return (
    <div class="field wide">
      <label for={id}>{label}</label>
      <input
        id={id}
        type={type as 'text'}
        spellcheck={false}
        autocapitalize="none"
        autocomplete={type === 'password' ? 'current-password' : 'off'}
        onInput={(event) => onChange(event.currentTarget.value)}
        {...attributes}
      />
    </div>
  );
}

/** An option is a value, or a value and the text that stands for it. */
type Option = string | readonly [value: string, text: string];

export function SelectField({ label, value, onChange, options }: FieldProps & { options: readonly Option[] }): VNode {
  const id = useId();
  const pairs = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {pairs.map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

/** A menu of the fleet's clusters as they are now. `none` is the text for choosing no cluster. */
export function ClusterField({ none, ...field }: FieldProps & { none: string }): VNode {
  const ids = useClientInfo().clusters.map(({ id }) => id);
  const options: Option[] = [['', none], ...ids.toSorted()];
  // An address may name a cluster that has since been removed, and the menu must not pretend that it names another.
  if (field.value && !ids.includes(field.value)) options.push([field.value, `${field.value} (not in the fleet)`]);
  return <SelectField {...field} options={options} />;
}
