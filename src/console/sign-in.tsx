import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { messageOf } from '../base/errors.ts';
import { callWith, Refusal } from './api.ts';
import { Form, TextField } from './parts/fields.tsx';
import { Page, Section } from './parts/layout.tsx';
import { Failure } from './parts/loaded.tsx';
import { openSession } from './session.ts';

const ROLES_THAT_VIEW = ['view', 'operator', 'admin'];
const WRONG_ROLE = 'the console needs a token with the role view, operator or admin';

/** Says why a token may not sign in, if it may not. The route that it asks works while the Registry is down. */
async function faultOf(token: string): Promise<string | undefined> {
  if (!/^[ -~]+$/.test(token)) return 'a token has only ASCII characters, so copy it again';
  try {
    const { role } = await callWith(token)('clientInfo');
    return ROLES_THAT_VIEW.includes(role) ? undefined : WRONG_ROLE;
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) return error.message;
    if (error instanceof Refusal && error.status === 403) return WRONG_ROLE;
    return `the token could not be checked, because ${messageOf(error)}`;
  }
}

export function SignIn({ endedBecause }: { endedBecause: string | undefined }): VNode {
  const [token, setToken] = useState('');
  const [isChecking, setChecking] = useState(false);
  const [failure, setFailure] = useState(endedBecause && `You were signed out: ${endedBecause}.`);
  useLayoutEffect(() => document.querySelector('input')?.focus(), []);

  async function signIn(): Promise<void> {
    setChecking(true);
    setFailure(undefined);
    const fault = await faultOf(token.trim());
    setChecking(false);
    if (fault) setFailure(`Not signed in: ${fault}.`);
    else openSession(token.trim());
  }

  return (
    <div class="sign-in">
      <Page title="Sign in">
        <Section>
          <Form onSubmit={signIn}>
            <TextField label="Token" type="password" required value={token} onChange={setToken} />
            <button type="submit">Sign in</button>
          </Form>
          {isChecking && <p role="status">Checking the token…</p>}
          {failure && <Failure>{failure}</Failure>}
          <p class="note">
            Use an admin token, or make one that only reads: <code>kubedoh tokens create --role view</code>
          </p>
        </Section>
      </Page>
    </div>
  );
}
