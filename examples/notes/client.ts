// A client of notes.cpp. `molt types notes.so > api.ts` writes what it imports.
import {Client} from 'molt-client';

import type {Api} from './api.js';

declare const process: {env: {NOTES_PORT?: string}};

const client = new Client<Api>(`ws://127.0.0.1:${process.env.NOTES_PORT ?? 8000}`);
client.onState(state => console.log(state));
client.on('Note', note => console.log(`${note.number}: ${note.text}`));

const mine = await client.request('AddNote', {text: 'hello'}, {timeout: 5000});
console.log(`mine is number ${mine.number}`);
client.close();
