// The login form.
import {byId} from './dom';

export class Door {
  private readonly name = byId<HTMLInputElement>('name');
  private readonly password = byId<HTMLInputElement>('password');
  private readonly button = byId<HTMLButtonElement>('play');

  constructor(play: (name: string, password: string) => void) {
    byId('login').addEventListener('submit', event => {
      event.preventDefault();
      byId('problem').textContent = '';
      this.button.disabled = true;
      play(this.name.value.normalize(), this.password.value);
    });
  }

  open(problem: string): void {
    byId('problem').textContent = problem;
    this.button.disabled = byId('door').hidden = false;
    // Not the button, which a player who is still pressing Space would set off.
    this.password.focus();
    byId('problem').scrollIntoView({block: 'nearest'});
  }

  close(): void {
    byId('door').hidden = true;
  }
}
