"""Synthetic target speech from public Piper voices, a folder for each.

python benchmarks/anonymization_voice.py DIR en_US-ljspeech-medium [en_US-john-medium ...]
"""

import sys
import wave
from pathlib import Path

from huggingface_hub import hf_hub_download

from gbvvc_jax.pretrained.piper import import_piper

# Written for this script, to cover the sounds of English.
TEXT = """\
The old ferry left the harbour just before the rain began. Could you show me where the yellow jackets are?
My brother thinks that we should paint the kitchen again. She poured a huge glass of orange juice for the boy.
Nobody knew why the church bells were ringing at midnight. I usually walk to work, unless it is very cold.
They caught three fish and cooked them over a small fire. What a pleasure it is to hear your voice!
Put the wooden spoon back in the top drawer, please. He was not sure whether the shop would open on Thursday.
Our neighbours have a goat, five sheep and a noisy young dog. How much does a ticket to the zoo cost now?
We found a bag of coins hidden under the garage floor. You might enjoy this book, though it is rather long.
The judge asked each witness to speak a little louder. Good morning, did you sleep well after the journey?
A thick fog rolled down the valley and covered the village. I have never been so hungry in all my life.
Her mother teaches music to children from six to twelve. Do not push the red button until I tell you to.
There was nothing on television, so we played chess. Both of them laughed when the chair fell over.
It took about an hour to climb to the edge of the cliff. Who left these muddy shoes outside my room?
The baby woke up, looked around, and went back to sleep. Measure the sugar, then mix it with eggs and butter.
I would like to thank everyone who came here tonight. That thin man in the blue shirt is our new doctor.
If you turn right at the bridge, you will see the school. Seven or eight birds were singing on the roof.
She says that her job is hard, but she loves the people. Why don't we go swimming on Saturday afternoon?
The engine made a strange sound and then stopped. His father grows beans, peaches and grapes in the south.
I'm afraid I can't remember what you told me yesterday. They'll be home soon, so let's get dinner ready.
A cheap watch can keep time as well as a gold one. Please breathe in slowly through your nose, and hold it.
We were all surprised by how quickly the year had gone. Is there any other way to get out of this town?
The girl threw the ball high above the garden wall. Give him a chance to explain before you make a choice.
My tooth hurts whenever I drink something hot. These smooth stones were washed up by the ocean waves.
You should always check the oil before a long drive. Nine hundred and forty men worked in the paper mill.
Oh no, I think I have lost my keys again! Maybe she was only joking, but he took it very seriously.
The king and queen waved to the crowd from a high window. Which of those two pictures do you like the most?
After lunch we lay on the grass and watched the clouds. It doesn't matter who wins, as long as we have fun.
Bring a warm coat, a map, and enough food for four days. Their decision came as a shock to the whole family.
Yes, of course you may borrow my bicycle for a week. A quiet voice called her name from the dark hall.
I wish that I had learned to dance when I was younger. The next train is due at a quarter past eleven.
He pulled the heavy box up the stairs by himself. Have you ever seen such a beautiful view of the moon?
Some things change, and others stay exactly the same. Just sign here, and we will send it by air tomorrow.
"""


def main(folder: Path, names: list[str]) -> None:
    for name in names:
        locale, speaker, quality = name.split("-")
        stem = f"{locale[:2]}/{locale}/{speaker}/{quality}/{name}"
        model, _ = (hf_hub_download("rhasspy/piper-voices", stem + end) for end in (".onnx", ".onnx.json"))
        voice = import_piper("voice").PiperVoice.load(model)
        (folder / speaker).mkdir(parents=True, exist_ok=True)
        for number, line in enumerate(TEXT.splitlines()):
            with wave.open(str(folder / speaker / f"{number:02}.wav"), "wb") as file:
                voice.synthesize_wav(line, file)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
